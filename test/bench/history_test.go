package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkLargeRepository compares an edit in a folder of 100 objects, in a
// repository with 50,000 commits and 200 MiB of other files, with an edit in a
// repository that has only the folder. Start-up is from the start of the
// operator until the target is ready.
func BenchmarkLargeRepository(b *testing.B) {
	const objects = 100
	small, large := newRig(b, objects, ""), newRig(b, objects, "")
	large.importHistory(scaled(50_000), scaled(200<<20))
	small.mirror()
	start := time.Now()
	large.mirror()
	startUp := time.Since(start)

	large.compare(b, "small", 31, func(edit) time.Duration { return small.edit().took })
	b.ReportMetric(startUp.Seconds()*1000, "start-up-ms")
	b.ReportMetric(large.peakMiB(), "peak-MiB")
}

// importHistory fills the remote with files that do not compress, and then
// with commits that each change one line elsewhere.
func (r *rig) importHistory(commits, size int) {
	const fileSize, folders = 64 << 10, 50
	script, w := io.Pipe()
	defer script.Close()
	go func() {
		out := bufio.NewWriter(w)
		commit := func(n int) {
			_, _ = fmt.Fprintf(out, "commit refs/heads/main\ncommitter alice <alice@example.org> %d +0000\ndata 7\nChange\n", 1_600_000_000+n)
		}
		write := func(path string, content []byte) {
			_, _ = fmt.Fprintf(out, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
		}
		commit(0)
		random, content := rand.NewChaCha8([32]byte{}), make([]byte, fileSize)
		for i := range size / fileSize {
			_, _ = random.Read(content)
			write(fmt.Sprintf("assets/%d/%d.bin", i%folders, i), content)
		}
		for n := 1; n < commits; n++ {
			commit(n)
			write(fmt.Sprintf("versions/%d.txt", n%folders), fmt.Appendf(nil, "%d\n", n))
		}
		w.CloseWithError(out.Flush())
	}()
	cmd := exec.CommandContext(r.T.Context(), "git", "-C", r.Repo.Dir, "-c", "core.compression=0", "fast-import", "--quiet")
	cmd.Stdin = script
	if out, err := cmd.CombinedOutput(); err != nil {
		r.T.Fatalf("git fast-import: %v\n%s", err, out)
	}
}
