package gitrepo

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	modeFile = "100644"
	modeDir  = "40000"

	// maxTreeDepth is Git's own bound on nested directories.
	maxTreeDepth = 2048
)

// tree is a directory in Git's encoding: sorted entries of the form
// "<mode> <name>\0<hash>". The zero tree is empty. go-git decodes and encodes
// every entry to change one, which takes ten times as long.
type tree struct {
	data    []byte
	offsets []uint32 // where each entry starts, and then len(data)
}

// treeEntry points into a tree. The zero treeEntry means that there is none.
type treeEntry struct {
	mode, name []byte
	id         Hash
}

func (e treeEntry) exists() bool { return e.mode != nil }

func (e treeEntry) kind() Kind {
	switch string(e.mode) {
	case modeDir, "0" + modeDir:
		return Dir
	case "120000":
		return Symlink
	case "160000":
		return Submodule
	}
	return File
}

func (e treeEntry) isDir() bool { return e.kind() == Dir }

func (e treeEntry) appendTo(b []byte) []byte {
	b = append(append(b, e.mode...), ' ')
	b = append(append(b, e.name...), 0)
	return append(b, e.id[:]...)
}

// compareEntries is Git's order, in which a directory's name ends in a slash.
func compareEntries(a, b treeEntry) int {
	n := min(len(a.name), len(b.name))
	if order := bytes.Compare(a.name[:n], b.name[:n]); order != 0 {
		return order
	}
	return cmp.Compare(a.byteAt(n), b.byteAt(n))
}

func (e treeEntry) byteAt(i int) byte {
	switch {
	case i < len(e.name):
		return e.name[i]
	case e.isDir():
		return '/'
	}
	return 0
}

// cutEntry reads the entry at the start of data. Its length is 0 if it is malformed.
func cutEntry(data []byte) (e treeEntry, length int) {
	space, end := bytes.IndexByte(data, ' '), bytes.IndexByte(data, 0)
	if space <= 0 || end <= space+1 || len(data) < end+1+hashSize {
		return treeEntry{}, 0
	}
	return treeEntry{data[:space], data[space+1 : end], Hash(data[end+1:])}, end + 1 + hashSize
}

// tree opens a tree object; nil opens as the empty tree.
func (s *store) tree(o *object) (tree, error) {
	if o == nil {
		return tree{}, nil
	}
	data, err := s.content(o)
	if err != nil {
		return tree{}, err
	}
	if o.offsets == nil && o.kind == plumbing.TreeObject {
		o.offsets = indexTree(data)
	}
	if o.offsets == nil {
		return tree{}, errMalformed(o.id)
	}
	return tree{data, o.offsets}, nil
}

func errMalformed(id Hash) error {
	return failf(nil, "object %s is malformed; check the repository with git fsck", id)
}

// indexTree returns nil unless data is a well-formed, sorted tree.
func indexTree(data []byte) []uint32 {
	const typicalEntry = 40
	offsets := make([]uint32, 1, 2+len(data)/typicalEntry)
	var previous treeEntry
	for at := 0; at < len(data); {
		e, n := cutEntry(data[at:])
		if n == 0 || bytes.IndexByte(e.name, '/') >= 0 || compareEntries(previous, e) >= 0 {
			return nil
		}
		at, previous = at+n, e
		offsets = append(offsets, uint32(at))
	}
	return offsets
}

func (t tree) len() int { return max(len(t.offsets)-1, 0) }

// offset returns where entry i starts; for i == t.len(), the end.
func (t tree) offset(i int) int {
	if t.offsets == nil {
		return 0
	}
	return int(t.offsets[i])
}

func (t tree) entry(i int) treeEntry {
	e, _ := cutEntry(t.data[t.offsets[i]:])
	return e
}

// search returns the position that an entry like key has or would have.
func (t tree) search(key treeEntry) (int, bool) {
	return sort.Find(t.len(), func(i int) int { return compareEntries(key, t.entry(i)) })
}

// find returns the entry with a name, of whatever kind.
func (t tree) find(name string) treeEntry {
	for _, mode := range []string{modeFile, modeDir} {
		if i, ok := t.search(treeEntry{mode: []byte(mode), name: []byte(name)}); ok {
			return t.entry(i)
		}
	}
	return treeEntry{}
}

// differences yields the entries that differ between two trees, in order. A
// file and a directory of one name are separate entries. Equal runs are skipped
// as bytes, without being parsed.
func differences(a, b tree) iter.Seq2[treeEntry, treeEntry] {
	return func(yield func(before, after treeEntry) bool) {
		for i, j := 0, 0; ; {
			equal := equalRun(a, i, b, j)
			i, j = i+equal, j+equal
			var before, after treeEntry
			if i < a.len() {
				before = a.entry(i)
			}
			if j < b.len() {
				after = b.entry(j)
			}
			if before.exists() && after.exists() {
				if order := compareEntries(before, after); order < 0 {
					after = treeEntry{}
				} else if order > 0 {
					before = treeEntry{}
				}
			}
			if before.exists() {
				i++
			}
			if after.exists() {
				j++
			}
			if !before.exists() && !after.exists() || !yield(before, after) {
				return
			}
		}
	}
}

// equalRun counts the entries that are the same in a from i on and in b from j on.
func equalRun(a tree, i int, b tree, j int) int {
	if i == a.len() || j == b.len() {
		return 0
	}
	end := a.offset(i) + commonPrefix(a.data[a.offset(i):], b.data[b.offset(j):])
	n, exact := slices.BinarySearch(a.offsets[i:], uint32(end))
	if !exact {
		n--
	}
	return n
}

func commonPrefix(a, b []byte) int {
	const stride = 256
	n, limit := 0, min(len(a), len(b))
	for n+stride <= limit && bytes.Equal(a[n:n+stride], b[n:n+stride]) {
		n += stride
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
