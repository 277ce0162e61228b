package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"backflow.dev/backflow/test/scenario"
)

// BenchmarkSnapshot compares a first snapshot, from the creation of the target
// to the finished push, with writing the same files, git add, commit and push.
// It also reports memory: with no target, at its peak, and at its peak after a restart.
func BenchmarkSnapshot(b *testing.B) {
	for _, objects := range []int{scaled(10_000), scaled(100_000)} {
		b.Run(fmt.Sprintf("objects=%d", objects), func(b *testing.B) {
			r := newRig(b, objects, "")
			r.start()
			b.ReportMetric(r.residentMiB(), "idle-MiB")
			ours := r.firstSnapshot()
			b.ReportMetric(r.peakMiB(), "peak-MiB")
			reportRatio(b, "git", []time.Duration{ours}, []time.Duration{r.snapshotByHand()})
			b.ReportMetric(r.restart().Seconds()*1000, "restart-ms")
			b.ReportMetric(r.peakMiB(), "restart-peak-MiB")
		})
	}
}

// BenchmarkMemory reports the operator's memory with no target, and its peak
// over a snapshot and 1,000 edits, and over a restart and as many again.
func BenchmarkMemory(b *testing.B) {
	r := newRig(b, scaled(10_000), "")
	r.start()
	b.ReportMetric(r.residentMiB(), "idle-MiB")
	r.firstSnapshot()
	r.burst(scaled(1000))
	b.ReportMetric(r.peakMiB(), "peak-MiB")
	r.restart()
	r.burst(scaled(1000))
	b.ReportMetric(r.peakMiB(), "restart-peak-MiB")
	b.ReportMetric(0, "ns/op")
}

func (r *rig) firstSnapshot() time.Duration {
	r.CreateBranch("main", branchSpec)
	r.WaitReady(scenario.Branch)
	r.observe()
	start := time.Now()
	r.CreateTarget("shop", "{}")
	took := r.nextPush().Sub(start)
	r.WaitReady(scenario.Target)
	return took
}

// restart returns the time from stopping the operator until the next one has pushed an edit.
func (r *rig) restart() time.Duration {
	start := time.Now()
	r.start()
	r.edit()
	return time.Since(start)
}

// snapshotByHand pushes the remote's files to an empty twin of it.
func (r *rig) snapshotByHand() time.Duration {
	files := r.Files()
	if len(files) != r.objects {
		r.T.Fatalf("the snapshot has %d files, want %d", len(files), r.objects)
	}
	twin, err := r.Git.Create("twin")
	r.Must(err)
	person := cloneOf(r.Scenario, twin.URL)
	r.Must(os.MkdirAll(filepath.Join(person.dir, filepath.Dir(r.Path("configmaps", nameOf(0)))), 0o755))

	start := time.Now()
	for path, content := range files {
		r.Must(os.WriteFile(filepath.Join(person.dir, path), []byte(content), 0o644))
	}
	person.git("add", ".")
	person.git("commit", "--quiet", "--message=Add the shop")
	person.git("push", "--quiet", "origin", "HEAD:refs/heads/main")
	return time.Since(start)
}
