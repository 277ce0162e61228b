package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// withEveryKind gives main an executable, a link, a submodule and a directory.
func withEveryKind(t *testing.T) (*fixture, Tip) {
	f := newFixture(t, gitserver.Options{})
	f.gitWith(`commit refs/heads/main
committer alice <alice@example.org> 1600000000 +0000
data 0
M 100755 inline run.sh
data 2
#!
M 120000 inline link
data 3
dir
M 160000 `+Hash{1}.String()+` module
M 100644 inline dir/a
data 1
a
`, "fast-import", "--quiet")
	return f, f.fetched()
}

func TestReadingNeverFollowsLinks(t *testing.T) {
	f, tip := withEveryKind(t)
	equal(t, []Entry{{"dir/a", File, 1}, {"link", Symlink, 3}, {"module", Submodule, 0}, {"run.sh", File, 2}}, must(f.List(tip.Commit, "."))(t))
	equal(t, []Entry{{"dir/a", File, 1}}, must(f.List(tip.Commit, "./dir/"))(t))
	equal(t, Entry{"dir", Dir, 0}, must(f.Stat(tip.Commit, "dir"))(t))
	equal(t, Entry{".", Dir, 0}, must(f.Stat(Hash{}, "."))(t))
	for _, name := range []string{"link", "module", "run.sh", "missing"} {
		equal(t, 0, len(must(f.List(tip.Commit, name))(t)))
		if _, err := f.Stat(tip.Commit, name+"/a"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Stat below %s: %v", name, err)
		}
	}
	for name, kind := range map[string]Kind{"link": Symlink, "module": Submodule, "dir": Dir} {
		_, err := f.Read(tip.Commit, name)
		wantError(t, err, name, kind.String())
	}
}

func TestCommitKeepsModesAndTouchesOnlyFiles(t *testing.T) {
	f, tip := withEveryKind(t)
	for _, name := range []string{"link", "link/a", "module", "module/a", "run.sh/a", "dir"} {
		_, err := f.Commit(tip.Commit, writes(files{name: "x"}), info("Edit"))
		wantError(t, err, strings.TrimSuffix(name, "/a"), "another path")
	}
	for _, name := range []string{"link", "module", "dir"} {
		_, err := f.Commit(tip.Commit, []Change{{Path: name, Remove: true}}, info("Remove"))
		wantError(t, err, name, "cannot remove")
	}
	f.publish(tip, files{"run.sh": "new"})
	equal(t, "040000\n120000\n160000\n100755", f.git("ls-tree", "--format=%(objectmode)", "main"))
}

func TestCommitThatAltersNothingIsNotMade(t *testing.T) {
	f, tip := withEveryKind(t)
	changes := []Change{{Path: "dir/a", Content: []byte("a")}, {Path: "no/such/file", Remove: true}}
	equal(t, tip.Commit, must(f.Commit(tip.Commit, changes, info("Nothing")))(t))
	equal(t, Hash{}, must(f.Commit(Hash{}, changes[1:], info("Nothing")))(t))
}

func TestFilesAndDirectoriesReplaceEachOther(t *testing.T) {
	r := New(Remote{})
	var head Hash
	for _, step := range []struct {
		changes []Change
		want    files
	}{
		{[]Change{{Path: "a"}}, files{"a": ""}},
		{[]Change{{Path: "a/b"}, {Path: "a", Remove: true}}, files{"a/b": ""}},
		{[]Change{{Path: "a/b", Remove: true}, {Path: "a"}, {Path: "a", Remove: true}, {Path: "a/c"}}, files{"a/c": ""}},
		{[]Change{{Path: "a"}, {Path: "a/c", Remove: true}}, files{"a": ""}},
		{[]Change{{Path: "a", Remove: true}}, files{}},
	} {
		head = must(r.Commit(head, step.changes, info("Edit")))(t)
		equal(t, step.want, contentOf(t, r, head))
	}
	_, err := r.Commit(head, []Change{{Path: "a"}, {Path: "a/b"}}, info("Both"))
	wantError(t, err, "directory")
}

func TestCallersCannotAlterStoredContent(t *testing.T) {
	r := New(Remote{})
	content := []byte("abc")
	head := must(r.Commit(Hash{}, []Change{{Path: "a", Content: content}}, info("Add")))(t)
	content[0] = 'x'
	must(r.Read(head, "a"))(t)[1] = 'x'
	equal(t, files{"a": "abc"}, contentOf(t, r, head))
}

func TestUnsafePathsAreRefused(t *testing.T) {
	for _, name := range []string{
		"", ".", "..", "../a", "a/../b", "/a", "a/", "a//b", "./a", "a\x00b", `a\..\b`,
		".git", "a/.git/config", ".GIT/x", ".git./x", ".git /x", "GIT~1/x", ".git::$INDEX_ALLOCATION/x", `a\.git\x`, ".g\u200cit/x",
		".gitmodules", "gitmod~1", "gi7eba~1", "gi7eb~12", ".gitattributes/a", strings.Repeat("n", 256),
	} {
		_, err := New(Remote{}).Commit(Hash{}, writes(files{name: "x"}), info("Edit"))
		wantError(t, err, fmt.Sprintf("%q", name))
	}
	f := newFixture(t, gitserver.Options{})
	f.agrees(f.publish(Tip{}, files{
		".gitignore": "", ".gitattributes": "", ".gitkeep": "", ".github/a": "", "git/a.git": "", "a~1": "", "team:read": "", "é \n.yaml": "", "..a": "",
	}).Commit)
}

func TestNamesCannotForgeHeaders(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	head := must(f.Commit(Hash{}, writes(files{"a": "1"}), CommitInfo{
		Author:    Signature{Name: "eve <e@x> 1 +0000\nparent x\x00", Email: "a>\n<b", When: time.Unix(1_700_000_000, 0).In(time.FixedZone("", -5400))},
		Committer: Signature{When: time.Unix(-5, 0).UTC()},
		Message:   "Subject\x00\n\nBody",
	}))(t)
	check(t, f.Push(t.Context(), Tip{}, head))
	f.agrees(head)
	_, rest, _ := strings.Cut(f.git("cat-file", "commit", "main"), "\n")
	equal(t, "author eve e@x 1 +0000 parent x <a b> 1700000000 -0130\ncommitter unknown <> 0 +0000\n\nSubject\n\nBody", rest)
}
