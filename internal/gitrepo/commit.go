package gitrepo

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
)

// Change writes or removes one regular file.
type Change struct {
	Path    string
	Content []byte
	// Frozen promises that Content never changes, which spares a new file its copy.
	Frozen bool
	Remove bool
}

// Signature says who made a commit, and when. A zero When means now.
type Signature struct {
	Name, Email string
	When        time.Time
}

// CommitInfo is all of a commit but its content.
type CommitInfo struct {
	Author, Committer Signature
	Message           string
	// Signer is nil for a commit with no signature.
	Signer Signer
}

// commit is a parsed commit object.
type commit struct {
	*object
	tree    Hash
	parents []Hash
	message []byte
	// author is a name. committer is an email address, and time is theirs.
	author, committer string
	time              int64

	sequence int // the order of arrival in the store
	// introduced is what a server that has the parent needs for this commit.
	// It is set only for commits made here.
	introduced []packItem
}

// Commit makes a commit on top of parent, or a root commit if that is zero.
// If the changes alter nothing, it makes none and returns parent.
//
// Of several changes to one path the last counts. A file keeps its mode,
// removing a missing one does nothing, and a directory goes with its last file.
// A path that fails CheckPath, or that is or passes through something other
// than it needs, is an error.
func (r *Repo) Commit(parent Hash, changes []Change, info CommitInfo) (Hash, error) {
	root, err := r.store.resolve(parent, ".")
	if err != nil {
		return Hash{}, err
	}
	edits, err := groupChanges(changes, r.limits.objectBytes)
	if err != nil {
		return Hash{}, err
	}
	w := treeWriter{store: r.store, introduced: make([]packItem, 0, len(changes)+len(edits)+2)}
	before := r.store.subtree(root)
	after, err := w.write("", before, edits)
	if err != nil {
		return Hash{}, err
	}
	if after == before || after == nil && before.size == 0 {
		return parent, nil
	}
	if after == nil {
		if after, err = w.put(plumbing.TreeObject, nil, nil); err != nil {
			return Hash{}, err
		}
	}
	data := encodeCommit(after.id, parent, info)
	if info.Signer != nil {
		if data, err = sign(data, info.Signer); err != nil {
			return Hash{}, err
		}
	}
	c, err := parseCommit(r.store.newObject(plumbing.ComputeHash(plumbing.CommitObject, data), plumbing.CommitObject, data, nil, nil), data)
	if err != nil {
		return Hash{}, err
	}
	w.introduced = append(w.introduced, packItem{object: c.object})
	c.introduced = w.introduced
	r.store.addCommit(c)
	return c.id, nil
}

func encodeCommit(tree, parent Hash, info CommitInfo) []byte {
	data := fmt.Appendf(nil, "tree %s\n", tree)
	if !parent.IsZero() {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	message := strings.ToValidUTF8(strings.ReplaceAll(info.Message, "\x00", ""), "\uFFFD")
	return fmt.Appendf(data, "author %s\ncommitter %s\n\n%s\n",
		info.Author.encode(), info.Committer.encode(), strings.TrimRight(message, "\n"))
}

func (s Signature) encode() string {
	when := s.When
	if when.IsZero() {
		when = time.Now()
	}
	return fmt.Sprintf("%s <%s> %d %s",
		cmp.Or(headerText(s.Name), "unknown"), headerText(s.Email), max(when.Unix(), 0), when.Format("-0700"))
}

// headerText removes what would end a field or a line of a commit's header.
func headerText(s string) string {
	return strings.TrimSpace(strings.Map(func(c rune) rune {
		switch {
		case c == '<' || c == '>':
			return -1
		case unicode.IsControl(c):
			return ' '
		}
		return c
	}, s))
}

// parseCommit takes linear time. go-git's decoder is quadratic in the lines of a
// signature, whose length the remote chooses.
func parseCommit(o *object, data []byte) (*commit, error) {
	header, message, _ := bytes.Cut(data, []byte("\n\n"))
	c := &commit{object: o, message: message}
	for line := range strings.SplitSeq(string(header), "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree", "parent":
			id, err := ParseHash(value)
			if err != nil {
				return nil, errMalformed(o.id)
			}
			if key == "parent" {
				c.parents = append(c.parents, id)
			} else if c.tree.IsZero() {
				c.tree = id
			}
		case "author":
			name, _, _ := strings.Cut(value, " <")
			c.author = strings.Clone(name)
		case "committer":
			_, address, _ := strings.Cut(value, "<")
			address, _, _ = strings.Cut(address, ">")
			c.committer = strings.Clone(address)
			// Old histories have broken dates, and those count as zero.
			if date := strings.Fields(value[strings.LastIndexByte(value, '>')+1:]); len(date) > 0 {
				c.time, _ = strconv.ParseInt(date[0], 10, 64)
			}
		}
	}
	if c.tree.IsZero() {
		return nil, errMalformed(o.id)
	}
	return c, nil
}
