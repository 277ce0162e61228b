// Package gitrepo holds one branch of one Git remote in memory, with no work
// tree: it fetches, reads files, builds commits and pushes them.
//
// It speaks version 0 of Git's smart protocol over HTTP and SSH. go-git
// supplies hashes, wire formats and the search for deltas. Its transports are
// not used: they cannot negotiate multi_ack, or be cancelled during an SSH
// handshake. docs/performance.md measures the other pieces against go-git's.
//
// A network call ends with its context, or after 30 seconds in which the
// server neither sent nor accepted anything. The text of an error is the same
// on each retry and holds no credentials, so it can go into a status.
package gitrepo

import (
	"time"

	"backflow.dev/backflow/internal/memory"
)

const maxFetchBytes = 1 << 30

// limits bound what a remote can cost.
type limits struct {
	silence     time.Duration // without progress on the network
	fetchBytes  int64         // of memory for the objects of one fetch
	heapBytes   int64         // of the whole process, which a large fetch may not pass
	objectBytes int64         // of one file or directory
	fetchDepth  int           // of new commits that one Fetch brings
	searchDepth int           // of history that Contains and Log look at
	paths       int           // that List and Changed visit
}

// limitsWithin fits a process that may use so much memory.
func limitsWithin(bytes int64) limits {
	return limits{
		silence:     30 * time.Second,
		fetchBytes:  min(maxFetchBytes, bytes/2),
		heapBytes:   bytes / 4 * 3,
		objectBytes: 256 << 20,
		fetchDepth:  1000,
		searchDepth: 10_000,
		paths:       2_000_000,
	}
}

// Repo is the local copy of one remote branch. Every commit that it holds is
// readable at every path; a commit's parents may be absent. A Repo is not safe
// for concurrent use.
type Repo struct {
	remote Remote
	limits limits
	link   *link
	store  *store
	tip    Hash // last fetched or pushed
	// defaultBranch is as the last fetch found it.
	defaultBranch string
	// rival is the head that the last push lost to, if the server named it.
	rival Hash
	// oversized is the last head that was too large at some depth, which it would be again.
	oversized struct {
		head  Hash
		depth int
		err   error
	}
}

// Tip is the state of the remote branch.
type Tip struct {
	// Commit is the branch's head. For a missing branch it is the head of
	// CreateFrom, or zero.
	Commit Hash
	// Exists says whether the remote has the branch.
	Exists bool
}

// New returns an empty Repo, whose fetches keep within Go's memory limit. It does no I/O.
func New(remote Remote) *Repo {
	return &Repo{remote: remote, limits: limitsWithin(memory.Limit()), link: &link{}, store: newStore()}
}

// SetRemote changes the credentials or the spelling of the URL. It must name
// the same repository and branch as before.
func (r *Repo) SetRemote(remote Remote) {
	if remote != r.remote {
		r.Close()
		r.remote = remote
	}
}

// Close drops the connection to the remote. A later call makes a new one.
func (r *Repo) Close() {
	if r.link.transport != nil {
		r.link.transport.close()
	}
	*r.link = link{quietUntil: r.link.quietUntil}
}

// Pause returns for how much longer the server has asked to be left alone. The caller is to obey that.
func (r *Repo) Pause() time.Duration { return max(0, time.Until(r.link.quietUntil)) }
