package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
)

// peeled ends the name under which a server lists the commit of an annotated tag.
const peeled = "^{}"

type dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Network makes the connections of a fetch: it dials for SSH, and carries the requests of HTTP, with their TLS.
type Network interface {
	dialer
	http.RoundTripper
}

// Ref asks for one commit of a repository, without its history.
type Ref struct {
	// Remote needs no branch.
	Remote Remote
	// Name is a branch, a tag, a full reference, a whole commit hash or HEAD.
	Name     string
	Network  Network
	MaxBytes int64
}

// Checkout is the files of one commit. It is safe for concurrent use.
type Checkout struct {
	Commit Hash
	// Bytes is the memory that it holds.
	Bytes int64

	mu   sync.Mutex // a read may expand a delta
	repo *Repo
}

// FetchRef returns held, which may be nil, if the name still means its commit.
func FetchRef(ctx context.Context, ref Ref, held *Checkout) (*Checkout, error) {
	remote := ref.Remote
	remote.Branch, remote.CreateFrom, remote.ref, remote.network = "unused", "", ref.Name, ref.Network
	r := New(remote)
	defer r.Close()
	r.limits.fetchBytes = min(r.limits.fetchBytes, ref.MaxBytes)
	s, err := r.connect(ctx, uploadPack)
	if err != nil {
		return nil, err
	}
	defer s.close()
	want, commit := s.resolve(ref.Name)
	switch {
	case want.IsZero():
		return nil, failf(nil, "the repository has no branch or tag %.100q; name one that it has, or a commit by all 40 digits", ref.Name)
	case held != nil && held.Commit == commit:
		return held, nil
	}
	s.branch = want
	p, err := r.download(s, fetchPlan{depth: 1, shallow: true})
	if err != nil {
		err = s.explain(err)
		s.cancel(err) // do not wait for the rest
	} else {
		err = r.store.adoptPack(ctx, p, Hash{})
	}
	switch {
	case errors.Is(err, errTooLarge):
		return nil, failf(err, "the repository holds more than %d MiB, or is nested too deep; copy in what is needed of it", r.limits.fetchBytes>>20)
	case err != nil && containsAny(err.Error(), "not our ref"), err == nil && r.store.commits[commit] == nil:
		return nil, failf(nil, "the server gives no commit for %.100q; name a branch or a tag", ref.Name)
	case err != nil:
		return nil, err
	}
	return &Checkout{Commit: commit, Bytes: r.store.bytes, repo: &Repo{limits: r.limits, store: r.store}}, nil
}

// spellingsOf returns what a name may stand for, in Git's order of preference.
func spellingsOf(name string) []string {
	if name == "" {
		return nil
	}
	return []string{name, "refs/" + name, "refs/tags/" + name, branchPrefix + name}
}

// resolve returns the object to ask for, which may be a tag, and its commit. Both are zero for an unknown name.
func (a advertisement) resolve(name string) (want, commit Hash) {
	if id, err := ParseHash(name); err == nil {
		return id, id
	}
	for _, full := range spellingsOf(name) {
		if id, found := a.named[full]; found {
			return id, cmp.Or(a.named[full+peeled], id)
		}
	}
	return Hash{}, Hash{}
}

// Stat is as [Repo.Stat].
func (c *Checkout) Stat(name string) (Entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.repo.Stat(c.Commit, name)
}

// List is as [Repo.List].
func (c *Checkout) List(dir string) ([]Entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.repo.List(c.Commit, dir)
}

// Read is as [Repo.Read].
func (c *Checkout) Read(name string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.repo.Read(c.Commit, name)
}
