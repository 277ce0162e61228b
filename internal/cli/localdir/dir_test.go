package localdir_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/gitrepo"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// plant makes files in a new directory. Content such as "-> x" makes a symbolic link.
func plant(t *testing.T, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range files {
		name = filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return root
}

func open(t *testing.T, root string) *localdir.Dir {
	t.Helper()
	dir, err := localdir.Open(root)
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	return dir
}

// survey returns every path below root, with the content of the regular files.
func survey(t *testing.T, root string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(filepath.Join(root, name))
		}
		found[name] = string(content)
		return err
	}))
	return found
}

func checkout() map[string]string {
	return map[string]string{
		".git/config": "c", "a/b/c.yaml": "abc", "a.yaml": "a", "link": "-> a", "link.yaml": "-> a.yaml",
		"vendor/.git": "gitdir: x", "vendor/v.yaml": "v",
	}
}

func TestReadsWhatGitWouldHold(t *testing.T) {
	dir := open(t, plant(t, checkout()))
	got, err := dir.List(".")
	must(t, err)
	want := []gitrepo.Entry{
		{Path: "a.yaml", Size: 1},
		{Path: "a/b/c.yaml", Size: 3},
		{Path: "link", Kind: gitrepo.Symlink, Size: 1},
		{Path: "link.yaml", Kind: gitrepo.Symlink, Size: 6},
		{Path: "vendor", Kind: gitrepo.Submodule},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("List (-want +got):\n%s", diff)
	}
	if content, err := dir.Read("a/b/c.yaml"); string(content) != "abc" || err != nil {
		t.Errorf("Read = %q, %v", content, err)
	}
	if _, err := dir.Read("link.yaml"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a link gave %v, want a refusal", err)
	}
	for _, name := range []string{"none", ".git/config", "link/b/c.yaml", "a.yaml/x", "vendor/v.yaml", "../x", "/a.yaml"} {
		if _, err := dir.Read(name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Read(%q) gave %v, want fs.ErrNotExist", name, err)
		}
	}
	for _, name := range []string{"none", "link", "a.yaml", "vendor", ".git"} {
		if entries, err := dir.List(name); entries != nil || err != nil {
			t.Errorf("List(%q) = %v, %v, want nothing", name, entries, err)
		}
	}
}

func TestApply(t *testing.T) {
	root := plant(t, map[string]string{"a/b/c/old.yaml": "old", "a/run.yaml": "1"})
	must(t, os.Chmod(filepath.Join(root, "a/run.yaml"), 0o770))
	must(t, open(t, root).Apply([]gitrepo.Change{
		{Path: "a/b/c/old.yaml", Remove: true},
		{Path: "a/run.yaml", Content: []byte("2")},
		{Path: "x/y/new.yaml", Content: []byte("new")},
	}))
	want := map[string]string{".": "", "a": "", "a/run.yaml": "2", "x": "", "x/y": "", "x/y/new.yaml": "new"}
	if diff := cmp.Diff(want, survey(t, root)); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	info, err := os.Stat(filepath.Join(root, "a/run.yaml"))
	must(t, err)
	if info.Mode() != 0o770 {
		t.Errorf("the mode became %v", info.Mode())
	}
}

func TestApplyChangesNothingIfOnePathIsRefused(t *testing.T) {
	for _, name := range []string{"link.yaml", "link/b/c.yaml", "a", "a.yaml/x", "vendor/v.yaml", ".git/config", "../x"} {
		for _, remove := range []bool{false, true} {
			root := plant(t, checkout())
			before := survey(t, root)
			err := open(t, root).Apply([]gitrepo.Change{
				{Path: "a.yaml", Content: []byte("changed")},
				{Path: "new/deep/n.yaml", Content: []byte("new")},
				{Path: name, Remove: remove},
			})
			if err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("changing %s gave %v, want an error that names it", name, err)
			}
			if diff := cmp.Diff(before, survey(t, root)); diff != "" {
				t.Errorf("after refusing %s (-before +after):\n%s", name, diff)
			}
		}
	}
}

func TestLocate(t *testing.T) {
	top := plant(t, map[string]string{
		"repo/.git/HEAD": "", "repo/apps/shop/a.yaml": "", "shortcut": "-> repo/apps",
		"worktree/.git": "gitdir: x", "plain/a.yaml": "",
		"k/shop/prod/kustomization.yaml": "resources: [../base]\n",
		"k/shop/base/kustomization.yml":  "resources:\n- ../prod\ncomponents:\n- '../../extra'\n",
		"k/extra/kustomization.yaml":     "",
	})
	t.Chdir(top)
	for _, c := range []struct{ dir, root, name string }{
		{"repo", "repo", "."},
		{"./repo/apps/shop/", "repo", "apps/shop"},
		{filepath.Join(top, "repo/not/yet"), "repo", "not/yet"},
		{"shortcut/shop", "repo", "apps/shop"},
		{"worktree/x", "worktree", "x"},
		{"plain", "plain", "."},
		{"plain/not/yet", "plain", "not/yet"},
		{"k/shop/prod", "k", "shop/prod"},
	} {
		root, name, err := localdir.Locate(c.dir)
		if root != filepath.Join(top, c.root) || name != c.name || err != nil {
			t.Errorf("Locate(%q) = %q, %q, %v, want %q, %q", c.dir, root, name, err, c.root, c.name)
		}
	}
	for _, dir := range []string{"", "plain/a.yaml", "plain/a.yaml/x"} {
		if _, _, err := localdir.Locate(dir); err == nil {
			t.Errorf("Locate(%q) succeeded", dir)
		}
	}
}
