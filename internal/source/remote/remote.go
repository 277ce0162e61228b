// Package remote fetches what a folder is built from and does not hold: charts, bases and single files.
//
// Only the first call for something waits for the network. Later ones answer at once, with the last good copy
// or else the last error, and start a fetch in the background when one is due. The text of an error is the same
// on each retry and holds no credentials, so it can go into a status. It does not repeat what was asked for.
package remote

import (
	"context"
	"sync/atomic"
	"time"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/workspace"
)

// The limits of one fetch.
const (
	maxChartBytes = 32 << 20
	maxIndexBytes = 128 << 20
	maxTreeBytes  = 192 << 20
	fetchTime     = 2 * time.Minute
	connectTime   = 10 * time.Second
	// artifactConnectTime is short since Flux's NetworkPolicy drops packets from other namespaces.
	artifactConnectTime = 3 * time.Second
)

// How long a copy is used before it is fetched again.
const (
	mutable = time.Minute
	// released is for a chart's exact version, which is seldom published twice.
	released = time.Hour
	forever  = time.Duration(1<<63 - 1)
)

// Fetcher is safe for concurrent use. A nil one fetches nothing.
type Fetcher struct {
	cache *Cache
	ctx   context.Context
	home  atomic.Pointer[gitrepo.Remote]
}

// Fetcher returns one for the folders of a branch, which may be zero. Its calls end with ctx. A nil cache gives a nil one.
func (c *Cache) Fetcher(ctx context.Context, home gitrepo.Remote) *Fetcher {
	if c == nil {
		return nil
	}
	f := &Fetcher{cache: c, ctx: ctx}
	f.SetHome(home)
	return f
}

// SetHome follows a change of the branch's URL or credentials.
func (f *Fetcher) SetHome(home gitrepo.Remote) {
	if f != nil {
		f.home.Store(&home)
	}
}

// Chart names one in a chart repository or an OCI registry.
type Chart struct {
	// Repository is an http, https or oci URL. For oci, Name is appended unless it is empty.
	Repository, Name string
	// Version is a version, a range, or for oci any tag. Empty means the latest. Digest, for oci, beats it.
	Version, Digest string
	// PlainHTTP is for a registry without TLS.
	PlainHTTP bool
	Auth      Auth
}

// Git names a commit of a repository.
type Git struct {
	URL string
	// Ref is a branch, a tag, a full reference or a commit. Empty or HEAD means the default branch.
	Ref  string
	Auth Auth
}

// Blob is fetched content, which is never modified.
type Blob struct {
	Content []byte
	// Digest is that of the content. Revision is that of an OCI manifest. Both are written as sha256:hex.
	Digest, Revision string
}

// Tree is the files of a commit. It is safe for concurrent use.
type Tree struct {
	workspace.Files
	Commit string
}
