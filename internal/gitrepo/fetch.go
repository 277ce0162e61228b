package gitrepo

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// Fetch returns the state of the remote branch and makes its commit readable.
// The first fetch brings that commit alone. Later ones bring all commits
// since, down to 1,000 generations, and cost one request if there are none.
//
// A fetch may hold 1 GiB or half of Go's memory limit, whichever is less, and no
// file in it more than 256 MiB.
func (r *Repo) Fetch(ctx context.Context) (Tip, error) {
	r.rival = Hash{}
	// Told that our tip is shallow, a server sends the whole history behind a
	// merged branch. So first claim all of the tip's history, which gets exactly
	// the new commits. If they lean on older objects, own up and ask again, now
	// knowing how deep to go.
	plan := fetchPlan{depth: r.limits.fetchDepth}
	if r.tip.IsZero() {
		plan = fetchPlan{depth: 1, shallow: true}
	}
	for {
		tip, depth, err := r.fetch(ctx, plan)
		switch {
		case errors.Is(err, errIncomplete) && !plan.shallow:
			plan = fetchPlan{depth: max(depth, 1), shallow: true}
		case (errors.Is(err, errTooLarge) || errors.Is(err, errNoMemory)) && plan.depth > 1:
			plan = fetchPlan{depth: 1, shallow: true}
		case err != nil:
			return Tip{}, err
		default:
			r.tip = tip.Commit
			return tip, nil
		}
	}
}

// FetchRival is Fetch for the moment after a push has lost a race. It settles for the head that the
// server named then, if it did, which saves a request.
func (r *Repo) FetchRival(ctx context.Context) (Tip, error) {
	// Over SSH, a server sends only a commit that is still at a tip.
	if rival := r.rival; !rival.IsZero() && !r.tip.IsZero() && !r.remote.URL.IsSSH() && r.link.capabilities[uploadPack] != nil {
		r.rival = Hash{}
		if tip, _, err := r.fetch(ctx, fetchPlan{head: rival, depth: r.limits.fetchDepth}); err == nil {
			r.tip = tip.Commit
			return tip, nil
		} else if errors.Is(err, errThrottled) || r.Pause() > 0 {
			return Tip{}, err
		}
	}
	return r.Fetch(ctx)
}

// FindBranch reports whether the remote has its branch, and returns the one that its HEAD names, if it says.
func (r *Repo) FindBranch(ctx context.Context) (exists bool, head string, err error) {
	s, err := r.connect(ctx, uploadPack)
	if err != nil {
		return false, "", err
	}
	defer s.close()
	return s.tip().Exists, s.defaultBranch(), nil
}

// HeadIsElsewhere reports whether the last fetch found that the remote's HEAD names another branch.
func (r *Repo) HeadIsElsewhere() bool {
	return r.defaultBranch != "" && r.defaultBranch != r.remote.Branch
}

// deepen fetches depth generations of the branch, and reports whether that is all of it.
func (r *Repo) deepen(ctx context.Context, depth int) (complete bool, err error) {
	tip, _, err := r.fetch(ctx, fetchPlan{depth: depth, shallow: true, again: true})
	g := r.store.commits
	return g.holdsAll(g.ancestors(tip.Commit, nil)), err
}

// fetchPlan says what to ask for.
type fetchPlan struct {
	head    Hash // to take for the remote's, without asking
	depth   int  // generations, from the remote's head
	shallow bool // admit to lacking the history of our tip
	again   bool // ask even if we hold the remote's head
}

// fetch runs one exchange. With errIncomplete, it returns the depth of the
// commits that came.
func (r *Repo) fetch(ctx context.Context, plan fetchPlan) (tip Tip, depth int, err error) {
	var s *session
	if plan.head.IsZero() {
		s, err = r.connect(ctx, uploadPack)
	} else {
		s, err = r.presume(ctx, uploadPack, plan.head)
	}
	if err != nil {
		return Tip{}, 0, err
	}
	defer s.close()
	tip, r.defaultBranch = s.tip(), s.defaultBranch()
	if tip.Commit.IsZero() && s.hasBranches && r.remote.CreateFrom != "" {
		return Tip{}, 0, failf(nil, "branch %q does not exist, and neither does %q to create it from; correct spec.createFrom, or clear it to start with a root commit",
			r.remote.Branch, r.remote.CreateFrom)
	}
	if tip.Commit.IsZero() || r.store.commits[tip.Commit] != nil && !plan.again {
		return tip, 0, nil
	}
	if tip.Commit == r.oversized.head && plan.depth >= r.oversized.depth {
		return Tip{}, 0, r.oversized.err
	}
	p, err := r.download(s, plan)
	if err != nil {
		if err = s.explain(err); errors.Is(err, errTooLarge) {
			r.oversized.head, r.oversized.depth, r.oversized.err = tip.Commit, plan.depth, err
		}
		s.cancel(err) // do not wait for the rest
		return Tip{}, 0, err
	}
	if err = r.store.adoptPack(ctx, p, r.tip); err == nil && r.store.commits[tip.Commit] == nil {
		err = errIncomplete
	}
	if errors.Is(err, errIncomplete) {
		arrived := commitGraph{}
		for _, c := range p.commits {
			arrived[c.id] = c
		}
		depth = arrived.depth(tip.Commit)
	}
	return tip, depth, err
}

// download negotiates in one round, since we have a single commit to offer.
func (r *Repo) download(s *session, plan fetchPlan) (pack, error) {
	request := appendPacket(nil, "want %s%s\n", s.tip().Commit,
		s.choose("multi_ack", "multi_ack_detailed", capSideband, "thin-pack", "ofs-delta", "shallow", "no-progress"))
	have := !r.tip.IsZero()
	if s.supports("shallow") {
		if have && plan.shallow {
			request = appendPacket(request, "shallow %s\n", r.tip)
		}
		request = appendPacket(request, "deepen %d\n", plan.depth)
	} else if plan.shallow {
		have = false
	}
	request = append(request, flushPacket...)
	if have {
		request = appendPacket(request, "have %s\n", r.tip)
	}
	if err := s.send(net.Buffers{appendPacket(request, "done\n")}); err != nil {
		return pack{}, err
	}
	data, err := skipToPack(s.in)
	if err != nil {
		return pack{}, err
	}
	return r.store.readPack(s.ctx, data, r.limits)
}

// skipToPack passes over the shallow and acknowledgement lines. They tell
// nothing that the pack does not.
func skipToPack(in *bufio.Reader) (io.Reader, error) {
	packets := pktline.NewScanner(in)
	for {
		start, err := in.Peek(len(flushPacket) + 1)
		switch {
		case err != nil:
			return nil, err
		case string(start[:len(flushPacket)]) == "PACK":
			return in, nil
		case start[len(flushPacket)] <= bandFatal:
			return newSideband(in, &transcript{}), nil
		}
		if _, err := nextPacket(packets); err != nil {
			return nil, err
		}
	}
}
