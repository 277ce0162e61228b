package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// CheckPush reports whether the server lets the remote's credentials push. It
// changes nothing, so it cannot see hooks or the rules of a protected branch.
func CheckPush(ctx context.Context, remote Remote) error {
	r := New(remote)
	defer r.Close()
	_, err := r.pushTip(ctx)
	return err
}

// pushTip returns the state of the branch as a push would find it.
func (r *Repo) pushTip(ctx context.Context) (Tip, error) {
	s, err := r.connect(ctx, receivePack)
	if err != nil {
		return Tip{}, err
	}
	defer s.close()
	return s.tip(), nil
}

// Push moves the remote branch from base to head, which Commit must have built
// on base.Commit. It never forces: if the remote is neither at base nor already
// at head, the error is ErrMoved. With head == base.Commit it only checks that,
// except that it creates a missing branch if head is not zero.
//
// After any error but ErrUnknownOutcome, this push has not changed the branch.
func (r *Repo) Push(ctx context.Context, base Tip, head Hash) error {
	err := r.pushFrom(ctx, base, base.Commit, head)
	if err == nil && r.store.commits[head] != nil {
		r.tip = head
	}
	return err
}

// pushFrom moves the remote branch from where it is expected to a head that was built on base.
func (r *Repo) pushFrom(ctx context.Context, expected Tip, base, head Hash) error {
	commits, err := r.store.commits.builtOn(base, head)
	if err != nil {
		return err
	}
	err = r.push(ctx, expected, head, commits)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		err = r.explainRefusal(ctx, expected, refused)
	}
	return err
}

// builtOn returns the commits after base up to head, oldest first.
func (g commitGraph) builtOn(base, head Hash) ([]*commit, error) {
	var commits []*commit
	for id := head; id != base; {
		c := g[id]
		if c == nil || c.introduced == nil {
			return nil, fmt.Errorf("cannot push %s: it was not built here on %s, or is no longer kept", head, base)
		}
		commits, id = append(commits, c), Hash{}
		if len(c.parents) > 0 {
			id = c.parents[0]
		}
	}
	slices.Reverse(commits)
	return commits, nil
}

func (r *Repo) push(ctx context.Context, base Tip, head Hash, commits []*commit) error {
	s, err := r.connect(ctx, receivePack)
	if err != nil {
		return err
	}
	defer s.close()
	switch {
	case s.branch == head && (!head.IsZero() || s.tip() == base):
		return nil
	case s.tip() != base:
		return ErrMoved
	case !s.supports("report-status"):
		return failf(nil, "%s does not report the result of a push; use a server that supports report-status", r.remote.URL.authority())
	}
	ref := branchPrefix + r.remote.Branch
	command := appendPacket(nil, "%s %s %s\x00%s", s.branch, head, ref, s.choose("report-status", capSideband, "quiet"))
	request := net.Buffers{command, []byte(flushPacket)}
	if !head.IsZero() { // a deletion has no pack
		pack, err := r.store.pack(s.ctx, commits, !s.supports("no-thin"))
		if err != nil {
			return s.explain(err)
		}
		request = append(request, pack...)
	}
	if err := s.send(request); errors.Is(err, ErrDenied) || errors.Is(err, errRejected) {
		return s.explain(err)
	} else if err != nil {
		return unknownOutcome(s.explain(err))
	}
	refused, err := readReport(s, ref)
	switch {
	case err != nil:
		return unknownOutcome(s.explain(err))
	case refused != nil:
		return refused
	}
	return nil
}

func unknownOutcome(cause error) error {
	if errors.Is(cause, ErrDenied) { // guessed from words, which prove nothing once the pack is sent
		cause = errors.New(cause.Error())
	}
	return fmt.Errorf("%w: %w", ErrUnknownOutcome, cause)
}

// refusedError is a server's verdict against a push.
type refusedError struct {
	reason   string
	messages string // of its hooks, and of git itself
}

func (e *refusedError) Error() string {
	if messages := tidy(e.messages); messages != "" {
		return messages + " (" + tidy(e.reason) + ")"
	}
	return tidy(e.reason)
}

// readReport returns the server's refusal, which is nil if it updated ref.
func readReport(s *session, ref string) (*refusedError, error) {
	var messages transcript
	var in io.Reader = s.in
	if s.supports(capSideband) {
		in = newSideband(in, &messages)
	}
	packets := pktline.NewScanner(in)
	var reason string
	for reason == "" {
		packet, err := nextPacket(packets)
		if err != nil {
			return nil, err
		}
		line := strings.TrimSuffix(string(packet), "\n")
		switch why, refused := strings.CutPrefix(line, "ng "+ref+" "); {
		case line == "ok "+ref:
			return nil, nil
		case refused:
			reason = why
		case strings.HasPrefix(line, "unpack ") && line != "unpack ok":
			reason = line
		case line == "":
			return nil, io.ErrUnexpectedEOF
		}
	}
	if s.supports(capSideband) {
		_, _ = io.Copy(io.Discard, in) // messages may follow the verdict
	}
	return &refusedError{reason, messages.String()}, nil
}

// explainRefusal tells a lost race from a refusal that will last. Hosts word
// the first in many ways, so in doubt it looks at the branch again.
func (r *Repo) explainRefusal(ctx context.Context, base Tip, refused *refusedError) error {
	if !containsAny(refused.reason, "hook declined") {
		if containsAny(refused.Error(), ".lock': file exists", "but expected", "failed to lock", "lock failure") {
			return fmt.Errorf("%w, or another push holds its lock on the server", ErrMoved)
		}
		if now, err := r.pushTip(ctx); err == nil && now != base {
			return ErrMoved
		}
	}
	return failf(ErrRefused, "%s refused the push to %s: %v; allow it on the server, or use another branch",
		r.remote.URL.authority(), r.remote.Branch, refused)
}
