package build

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
)

// What is fetched lies beside the repository, where none of its paths can lead, under a hash of the address.
const remotePrefix = "../remote-"

// remotePath finds such a path in a message, also as kustomize sees it.
var remotePath = regexp.MustCompile("(?:\\.\\./|/)*remote-([0-9a-f]{32})(/[^\\s'\"`,;:]*)?")

// IsRemote reports whether a path of a build is that of something fetched.
func IsRemote(name string) bool { return strings.HasPrefix(name, remotePrefix) }

// rootOf returns the fetched file or repository that a path is in, or "." for the folder's own repository.
func rootOf(name string) string {
	if hash, found := strings.CutPrefix(name, remotePrefix); found {
		hash, _, _ = strings.Cut(hash, "/")
		return remotePrefix + hash
	}
	return "."
}

// Remotes is what some builds have fetched. It goes on giving them the first answer to each
// question, so that they differ only by the repository's files. It is not safe for concurrent use.
type Remotes struct {
	// Cluster, if set, says what charts may know of the cluster, in place of Helm's defaults.
	Cluster func() (chart.Capabilities, error)

	fetcher *remote.Fetcher
	// mounts are by their root, and so are the renders of charts. The forgotten ones may spare the next build a render.
	mounts             map[string]*mounted
	renders, forgotten map[string]renders
	// archives are by repository, name and version.
	archives map[[3]string]*answer[remote.Blob]
	served   *answer[chart.Capabilities]
}

// mounted is the answer for one address: an error, a file, or a folder of a repository.
type mounted struct {
	err error
	// entry is the path that the address stands for.
	entry string
	show  func(name string) string
	// outdated has a test for each answer of the fetcher that it rests on.
	outdated []func() bool

	// A repository is not held, since the cache could then not free it. Only what builds have used of it is.
	git      remote.Git
	stats    map[string]statResult
	contents map[string][]byte
}

type statResult struct {
	entry gitrepo.Entry
	err   error
}

// NewRemotes fetches nothing yet.
func NewRemotes(fetcher *remote.Fetcher) *Remotes {
	r := &Remotes{fetcher: fetcher}
	r.Forget()
	return r
}

// Forget has the next build ask the fetcher anew.
func (r *Remotes) Forget() {
	r.mounts, r.archives, r.served = map[string]*mounted{}, map[[3]string]*answer[remote.Blob]{}, nil
	r.renders, r.forgotten = map[string]renders{}, r.renders
}

// Outdated reports whether the fetcher now has another answer to anything.
func (r *Remotes) Outdated() (outdated bool) {
	for _, m := range r.mounts {
		for _, test := range m.outdated {
			outdated = test() || outdated // asking also starts the fetches that are due
		}
	}
	for _, a := range r.archives {
		outdated = a.outdated() || outdated
	}
	return outdated || r.served != nil && r.served.outdated()
}

// Show replaces the paths of what was fetched with their addresses.
func (r *Remotes) Show(text string) string {
	return remotePath.ReplaceAllStringFunc(text, func(name string) string {
		found := remotePath.FindStringSubmatch(name)
		if m := r.mounts[remotePrefix+found[1]]; m != nil {
			return m.show(path.Join(".", found[2]))
		}
		return name
	})
}

// accepts is what an entry of a kustomization may name.
type accepts int

const (
	aFile accepts = iota
	aFolder
	either
)

// rootFor returns where to mount what a key stands for.
func rootFor(key string) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s%x", remotePrefix, sum[:16])
}

func (r *Remotes) mount(address string, wanted accepts) *mounted {
	root := rootFor(fmt.Sprint(wanted, address))
	if m := r.mounts[root]; m != nil {
		return m
	}
	m := &mounted{entry: root, stats: map[string]statResult{}, contents: map[string][]byte{}}
	m.show = func(string) string { return remote.WithoutCredentials(address) }
	r.mounts[root] = m
	b, isBase := parseBase(address)
	isBase = isBase && (wanted == aFolder || wanted == either && !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(b.dir)))
	if wanted != aFolder && webAddress.MatchString(address) {
		// Like kustomize, try a file first. A Git host may answer with a web page.
		if r.mountFile(m, address); !isBase || m.err == nil && holdsManifests(m.contents["."]) {
			return m
		}
	} else if !isBase {
		m.err = errors.New("it is not the address of a folder in a repository; write it as https://host/owner/name//folder?ref=tag")
		return m
	}
	asFile := m.err
	switch r.mountBase(m, b); {
	case m.err == nil:
		m.outdated = m.outdated[len(m.outdated)-1:] // the page is of no interest
	case asFile != nil && !b.marked && asFile.Error() != m.err.Error():
		cause, _, _ := strings.Cut(asFile.Error(), "; ")
		m.err = fmt.Errorf("%s, and as a repository: %w", cause, m.err)
	}
	return m
}

func (r *Remotes) mountFile(m *mounted, address string) {
	blob, err := r.fetcher.File(address)
	m.err, m.contents["."] = err, blob.Content
	m.stats["."] = statResult{entry: gitrepo.Entry{Kind: gitrepo.File, Size: int64(len(blob.Content))}}
	was := blob.Digest + fmt.Sprint(err)
	m.outdated = append(m.outdated, func() bool {
		blob, err := r.fetcher.File(address)
		return blob.Digest+fmt.Sprint(err) != was
	})
}

func (r *Remotes) mountBase(m *mounted, b base) {
	clear(m.contents)
	clear(m.stats)
	m.git, m.entry, m.show = remote.Git{URL: b.url, Ref: b.ref}, path.Join(m.entry, b.dir), b.show
	tree, err := r.fetcher.Tree(m.git)
	m.err = err
	was := tree.Commit + fmt.Sprint(err)
	m.outdated = append(m.outdated, func() bool {
		tree, err := r.fetcher.Tree(m.git)
		return tree.Commit+fmt.Sprint(err) != was
	})
}

func holdsManifests(content []byte) bool {
	values, err := parse(content)
	return err == nil && !slices.ContainsFunc(values, func(value any) bool { return value != nil && object.AsMap(value)["kind"] == nil })
}

// Beside returns the files of a repository, with what was fetched.
func (r *Remotes) Beside(files workspace.Files) workspace.Files { return beside{files, r} }

type beside struct {
	workspace.Files
	*Remotes
}

// locate returns nil for a path of the repository.
func (b beside) locate(name string) (m *mounted, within string) {
	root := rootOf(name)
	return b.mounts[root], path.Join(".", strings.TrimPrefix(name, root))
}

func (b beside) Stat(name string) (gitrepo.Entry, error) {
	m, within := b.locate(name)
	if m == nil {
		return b.Files.Stat(name)
	}
	found, known := m.stats[within]
	if !known {
		tree, err := b.fetcher.Tree(m.git)
		if err != nil {
			return gitrepo.Entry{}, err
		}
		found.entry, found.err = tree.Stat(within)
		m.stats[within] = found
	}
	found.entry.Path = name
	return found.entry, found.err
}

func (b beside) List(dir string) ([]gitrepo.Entry, error) {
	m, within := b.locate(dir)
	if m == nil {
		return b.Files.List(dir)
	}
	tree, err := b.fetcher.Tree(m.git)
	if err != nil {
		return nil, err
	}
	entries, err := tree.List(within)
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Path = path.Join(rootOf(dir), entries[i].Path)
	}
	return entries, err
}

func (b beside) Read(name string) ([]byte, error) {
	m, within := b.locate(name)
	if m == nil {
		return b.Files.Read(name)
	}
	if content, known := m.contents[within]; known {
		return content, nil
	}
	tree, err := b.fetcher.Tree(m.git)
	if err != nil {
		return nil, err
	}
	content, err := tree.Read(within)
	if err == nil {
		m.contents[within] = content
	}
	return content, err
}
