package gitrepo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"backflow.dev/backflow/test/cluster/gitserver"
)

func edited(i int) string { return fmt.Sprintf("edit %-1019d", i) }

// BenchmarkEdit commits and pushes one file of a directory, beside git doing the same.
func BenchmarkEdit(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		start := func(b *testing.B) *fixture {
			f := newFixture(b, gitserver.Options{})
			f.foreign("main", "Start", manyFiles(n, 1024))
			return f
		}
		b.Run(fmt.Sprint(n, "/gitrepo"), func(b *testing.B) {
			f := start(b)
			tip := f.fetched()
			for i := 0; b.Loop(); i++ {
				tip = f.publish(tip, files{numbered(i % n): edited(i)})
				f.Keep()
			}
		})
		b.Run(fmt.Sprint(n, "/git"), func(b *testing.B) {
			f, dir := start(b), b.TempDir()
			git := func(args ...string) {
				cmd := exec.CommandContext(b.Context(), "git", append([]string{"-c", "user.name=bob", "-c", "user.email=bob@example.org", "-c", "gc.auto=0"}, args...)...)
				cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
				must(cmd.Output())(b)
			}
			git("clone", "--branch=main", f.origin.URL, ".")
			for i := 0; b.Loop(); i++ {
				check(b, os.WriteFile(filepath.Join(dir, numbered(i%n)), []byte(edited(i)), 0o600))
				git("commit", "-m", "Edit", numbered(i%n))
				git("push")
			}
		})
	}
}

// BenchmarkLocal measures the work that needs no server.
func BenchmarkLocal(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		changes := writes(manyFiles(n, 1024))
		r := New(Remote{})
		r.tip = must(r.Commit(Hash{}, changes, info("Start")))(b)
		b.Run(fmt.Sprint(n, "/snapshot"), func(b *testing.B) {
			for b.Loop() {
				r := New(Remote{})
				head := must(r.Commit(Hash{}, changes, info("Start")))(b)
				must(r.store.pack(b.Context(), []*commit{r.store.commits[head]}, true))(b)
			}
		})
		i := 0 // goes on across the runs of -count, since an edit that is repeated makes no commit
		b.Run(fmt.Sprint(n, "/edit"), func(b *testing.B) {
			for ; b.Loop(); i++ {
				r.tip = must(r.Commit(r.tip, writes(files{numbered(i % n): edited(i)}), info("Edit")))(b)
				r.Keep()
			}
		})
		b.Run(fmt.Sprint(n, "/read"), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				must(r.Read(r.tip, changes[i%n].Path))(b)
			}
		})
	}
}
