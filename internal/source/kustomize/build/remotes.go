package build

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"reflect"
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
	archives map[[3]string]func() (remote.Blob, error)
	served   func() (chart.Capabilities, error)
	// outdated has a test for each answer that the builds rest on.
	outdated []func() bool
}

// mounted is the answer for one address: an error, a file, or a folder of a repository.
type mounted struct {
	err error
	// entry is the path that the address stands for.
	entry string
	show  func(name string) string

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
	r.mounts, r.archives, r.served, r.outdated = map[string]*mounted{}, map[[3]string]func() (remote.Blob, error){}, nil, nil
	r.renders, r.forgotten = map[string]renders{}, r.renders
}

// Outdated reports whether the fetcher now has another answer to anything.
func (r *Remotes) Outdated() (outdated bool) {
	for _, test := range r.outdated {
		outdated = test() || outdated // asking also starts the fetches that are due
	}
	return outdated
}

// ask returns the answer to a question, and has [Remotes.Outdated] ask again. Only the gist of the answer is kept for that.
func ask[T, G any](r *Remotes, question func() (T, error), gist func(T) G) (T, error) {
	answer, err := question()
	was, failure := gist(answer), fmt.Sprint(err)
	r.outdated = append(r.outdated, func() bool {
		answer, err := question()
		return fmt.Sprint(err) != failure || !reflect.DeepEqual(gist(answer), was)
	})
	return answer, err
}

func digestOf(blob remote.Blob) string { return blob.Digest }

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
	asked := len(r.outdated)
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
		r.outdated = slices.Delete(r.outdated, asked, len(r.outdated)-1) // the page is of no interest
	case asFile != nil && !b.marked && asFile.Error() != m.err.Error():
		cause, _, _ := strings.Cut(asFile.Error(), "; ")
		m.err = fmt.Errorf("%s, and as a repository: %w", cause, m.err)
	}
	return m
}

func (r *Remotes) mountFile(m *mounted, address string) {
	blob, err := ask(r, func() (remote.Blob, error) { return r.fetcher.File(address) }, digestOf)
	m.err = err
	m.setFile(blob.Content)
}

func (m *mounted) setFile(content []byte) {
	m.contents = map[string][]byte{".": content}
	m.stats = map[string]statResult{".": {entry: gitrepo.Entry{Kind: gitrepo.File, Size: int64(len(content))}}}
}

func (r *Remotes) mountBase(m *mounted, b base) {
	m.contents, m.stats = map[string][]byte{}, map[string]statResult{}
	m.git, m.entry, m.show = remote.Git{URL: b.url, Ref: b.ref}, path.Join(m.entry, b.dir), b.show
	_, m.err = ask(r, func() (remote.Tree, error) { return r.fetcher.Tree(m.git) }, func(tree remote.Tree) string { return tree.Commit })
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
