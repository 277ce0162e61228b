package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"backflow.dev/backflow/internal/applier"
)

// A finding that nothing in the cluster verifies the branch's signatures holds for trustUnverified. A push then waits up
// to verifierTimeout for a new one.
const (
	trustUnverified = time.Minute
	verifierTimeout = 5 * time.Second
)

// ErrUnsigned is why nothing is pushed to a branch that has no signing key, while something verifies its commits.
var ErrUnsigned = errors.New("give the GitBranch a signing key in spec.commit.signing")

// missingKey wraps [ErrUnsigned] if one unsigned commit, in any folder, would stop a source for all who use it.
func (w *worker) missingKey() error {
	var verifiers []string
	for _, f := range w.followers {
		if f.state.Verifier != "" {
			verifiers = append(verifiers, f.state.Verifier)
		}
	}
	if w.branch.Signer != nil || len(verifiers) == 0 {
		return nil
	}
	return fmt.Errorf("%s; %w", slices.Min(verifiers), ErrUnsigned)
}

// verifierSearch finds what verifies the branch and is no target's applier. It belongs to the writer.
type verifierSearch struct {
	find func(context.Context, applier.Branch) (string, error)
	// clearedAt is zero unless the last answer was that there is nothing.
	clearedAt time.Time
}

// clear goes by the last answer while the API server gives none, so that its outage holds up no push.
func (s *verifierSearch) clear(ctx context.Context, branch applier.Branch) error {
	if time.Since(s.clearedAt) < trustUnverified {
		return nil
	}
	timeout := verifierTimeout
	if s.clearedAt.IsZero() {
		timeout = readTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch verifier, err := s.find(ctx, branch); {
	case verifier != "":
		s.clearedAt = time.Time{}
		return fmt.Errorf("%s; %w", verifier, ErrUnsigned)
	case err != nil && s.clearedAt.IsZero():
		return fmt.Errorf("it is not known whether Flux or Argo CD takes only signed commits: %w", err)
	}
	s.clearedAt = time.Now()
	return nil
}

// unreadAppliers describes those of the branch of which nothing is known yet.
func (w *worker) unreadAppliers() (unread []string) {
	for _, id := range w.expected {
		if t := w.targets[id]; t == nil || t.Folder.Applier.IsZero() {
			unread = append(unread, "the applier of GitTarget "+string(id))
		}
	}
	for id, f := range w.followers {
		if !f.answered {
			unread = append(unread, id.String())
		}
	}
	return unread
}

// clearUnsigned runs off the loop, before unsigned commits are pushed. At a start, one
// target can have a commit before another's applier is known, so it waits for all to be read.
func (w *worker) clearUnsigned(ctx context.Context) error {
	timeout := time.After(readTimeout)
	for {
		var (
			refusal error
			unread  []string
		)
		err := w.do(func() {
			if refusal, unread = w.missingKey(), w.unreadAppliers(); w.branch.Signer != nil {
				refusal = errors.New("the commits are made again with the new signing key")
			}
		})
		if err != nil || refusal != nil || len(unread) == 0 {
			return errors.Join(err, refusal)
		}
		select {
		case <-w.stepped:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return fmt.Errorf("%s has not been read, and may take only signed commits; see that target's conditions", slices.Min(unread))
		}
	}
}
