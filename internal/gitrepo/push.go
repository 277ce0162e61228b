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
func (r *Repo) CheckPush(ctx context.Context) error {
	// GitLab makes the project of a mistyped URL for whoever begins a push, and not for a reader.
	if r.link.capabilities[uploadPack] == nil {
		if _, _, err := r.FindBranch(ctx); err != nil {
			return err
		}
	}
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
// Where an earlier call has seen the server's capabilities, it takes one request: the
// command names the commit that it replaces, and the server refuses if the branch is elsewhere.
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
	u := update{from: expected, to: head, commits: commits}
	r.rival = Hash{}
	if expected.Exists && !head.IsZero() && head != expected.Commit && r.link.mayPushDirectly() {
		err = r.pushDirectly(ctx, u)
	} else {
		err = r.push(ctx, u)
	}
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return r.explainRefusal(ctx, u, refused)
	}
	if err != nil && !errors.Is(err, ErrMoved) {
		delete(r.link.capabilities, receivePack)
	}
	return err
}

// update is what a push is to do to the branch.
type update struct {
	from    Tip
	to      Hash
	commits []*commit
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

// pushDirectly falls back on [Repo.push] if the server did not get as far as the command.
func (r *Repo) pushDirectly(ctx context.Context, u update) error {
	s, err := r.presume(ctx, receivePack, u.from.Commit)
	if err != nil {
		return err
	}
	err = r.send(s, u, r.remote.URL.IsSSH())
	s.close()
	_, refused := errors.AsType[*refusedError](err)
	switch {
	case ctx.Err() != nil, r.Pause() > 0, errors.Is(err, errThrottled), errors.Is(err, errUnsent):
		return err
	case errors.Is(err, errNoGreeting): // most likely, the host had dropped the connection
		if r.link.noteDirectPush(false); r.push(ctx, u) == nil {
			return nil
		}
	case err == nil || refused || errors.Is(err, ErrUnknownOutcome):
		r.link.noteDirectPush(err == nil || refused)
	default:
		if err = r.push(ctx, u); err == nil {
			r.link.noteDirectPush(false)
		}
	}
	return err
}

// push waits for the advertisement first.
func (r *Repo) push(ctx context.Context, u update) error {
	s, err := r.connect(ctx, receivePack)
	if err != nil {
		return err
	}
	defer s.close()
	switch {
	case s.branch == u.to && (!u.to.IsZero() || s.tip() == u.from):
		return nil
	case s.tip() != u.from:
		r.rival = s.branch
		return ErrMoved
	}
	return r.send(s, u, false)
}

// send returns the server's verdict. If greets is set, an advertisement comes before that.
func (r *Repo) send(s *session, u update, greets bool) error {
	if !s.supports("report-status") {
		return failf(nil, "%s does not report the result of a push; use a server that supports report-status", r.remote.URL.authority())
	}
	ref := branchPrefix + r.remote.Branch
	command := appendPacket(nil, "%s %s %s\x00%s", s.branch, u.to, ref, s.choose("report-status", capSideband, "quiet"))
	request := net.Buffers{command, []byte(flushPacket)}
	if !u.to.IsZero() { // a deletion has no pack
		pack, err := r.store.pack(s.ctx, u.commits, !s.supports("no-thin"))
		if err != nil {
			return s.explain(err)
		}
		request = append(request, pack...)
	}
	if err := s.send(request); errors.Is(err, ErrDenied) || errors.Is(err, errRejected) {
		return s.explain(err)
	} else if errors.Is(err, errUnsent) {
		return failf(errUnsent, "%v", s.explain(err))
	} else if err != nil {
		return unknownOutcome(s.explain(err))
	}
	if greets {
		if _, err := readAdvertisement(s.in, r.remote); err != nil {
			return unknownOutcome(failf(errNoGreeting, "%v", s.explain(err)))
		}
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
func (r *Repo) explainRefusal(ctx context.Context, u update, refused *refusedError) error {
	declined := containsAny(refused.reason, "hook declined")
	raced := !declined && containsAny(refused.Error(), ".lock': file exists", "but expected", "failed to lock", "lock failure", "incorrect old value")
	if raced {
		before, _, _ := strings.Cut(refused.Error(), " but expected "+u.from.Commit.String())
		_, named, _ := strings.Cut(before, branchPrefix+r.remote.Branch+"': is at ")
		r.rival, _ = ParseHash(named) // only git itself is known to say this
	} else if now, err := r.pushTip(ctx); err != nil && !declined {
		return err
	} else if err == nil && now != u.from {
		if raced = true; now.Exists {
			r.rival = now.Commit
		}
	}
	switch {
	case raced && r.rival == u.to && !u.to.IsZero():
		return nil
	case raced:
		return fmt.Errorf("%w, or another push holds its lock on the server", ErrMoved)
	}
	return failf(ErrRefused, "%s refused the push to %s: %v; allow it on the server, or use another branch",
		r.remote.URL.authority(), r.remote.Branch, refused)
}
