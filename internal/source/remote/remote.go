// Package remote fetches what a folder is built from and does not hold: charts, bases and single files.
package remote

import (
	"context"
	"errors"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/workspace"
)

// Policy says what may be fetched.
type Policy struct {
	Off bool
	// AllowedHosts may be reached although their addresses are not public.
	AllowedHosts []string
}

// Cache holds what was fetched, for all folders. It is safe for concurrent use.
type Cache struct{}

// NewCache fetches nothing yet.
func NewCache(Policy) *Cache { return &Cache{} }

// Fetcher returns one for the folders of a branch, which may be zero. Its calls end with ctx.
func (c *Cache) Fetcher(context.Context, gitrepo.Remote) *Fetcher { return &Fetcher{} }

// Fetcher is safe for concurrent use. A nil one fetches nothing.
type Fetcher struct{}

// Auth is the data of a Secret with credentials, under the keys that Flux uses. It may be nil.
type Auth map[string][]byte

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
	// Digest is that of the content. Revision is that of an OCI manifest.
	Digest, Revision string
}

// Tree is the files of a commit. It is safe for concurrent use.
type Tree struct {
	workspace.Files
	Commit string
}

var errNotYet = errors.New("nothing is fetched")

// Chart returns a chart's archive.
func (f *Fetcher) Chart(Chart) (Blob, error) { return Blob{}, errNotYet }

// Artifact returns what Flux's artifact server has at a URL, if that has the digest.
func (f *Fetcher) Artifact(url, digest string) (Blob, error) { return Blob{}, errNotYet }

// File returns what is at an http or https URL.
func (f *Fetcher) File(url string) (Blob, error) { return Blob{}, errNotYet }

// Tree returns the files of another repository.
func (f *Fetcher) Tree(Git) (Tree, error) { return Tree{}, errNotYet }
