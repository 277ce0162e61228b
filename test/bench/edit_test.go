package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// BenchmarkEdit compares one edit, from API write to finished push, with git
// commit and git push of the same change, to a twin of the repository on the
// same server.
func BenchmarkEdit(b *testing.B) {
	for _, objects := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprintf("objects=%d", objects), func(b *testing.B) {
			r := newRig(b, objects, "")
			r.mirror()
			person, _ := r.twin()
			r.compare(b, "git", 31, r.byHand(person))
		})
	}
}

// twin returns a copy of the repository on the same server, and a clone of that.
func (r *rig) twin() (checkout, *gitserver.Repo) {
	twin, err := r.Git.Create("twin")
	r.Must(err)
	person := clone(r.Scenario)
	person.git("remote", "set-url", "origin", twin.URL)
	person.git("push", "--quiet", "origin", "main")
	return person, twin
}

// byHand returns a baseline that commits and pushes the same change from a clone.
func (r *rig) byHand(person checkout) func(edit) time.Duration {
	return func(e edit) time.Duration {
		path := r.Path("configmaps", e.name)
		content := r.RunGit("show", "main:"+path) + "\n"
		if !strings.Contains(content, e.value) {
			r.T.Fatalf("the push lacks the edit of %s:\n%s", e.name, content)
		}
		r.Must(os.WriteFile(filepath.Join(person.dir, path), []byte(content), 0o644))
		start := time.Now()
		person.git("commit", "--quiet", "--message=Edit "+e.name, "--", path)
		person.git("push", "--quiet", "origin", "main")
		return time.Since(start)
	}
}

// compare takes turns between an edit and its baseline, and reports their
// medians. Rounds is the least number of turns; -benchtime multiplies it.
func (r *rig) compare(b *testing.B, baselineName string, rounds int, baseline func(edit) time.Duration) {
	baseline(r.edit()) // warms both up
	var (
		ours, theirs, api, git []time.Duration
		requests               int64
	)
	for b.Loop() {
		for range rounds {
			before := r.requests.Load()
			e := r.edit()
			requests += r.requests.Load() - before
			ours, theirs = append(ours, e.took), append(theirs, baseline(e))
			api, git = append(api, e.api), append(git, e.git)
		}
	}
	reportRatio(b, baselineName, ours, theirs)
	if requests > 0 {
		b.ReportMetric(float64(requests)/float64(len(ours)), "requests/edit")
		b.ReportMetric(medianMilliseconds(api), "apiserver-ms")
		b.ReportMetric(medianMilliseconds(git), "gitserver-ms")
	}
}

func reportRatio(b *testing.B, baselineName string, ours, theirs []time.Duration) {
	b.ReportMetric(0, "ns/op") // a sum of both, which means nothing
	b.ReportMetric(medianMilliseconds(ours), "backflow-ms")
	b.ReportMetric(medianMilliseconds(theirs), baselineName+"-ms")
	b.ReportMetric(medianMilliseconds(ours)/medianMilliseconds(theirs), "ratio")
}

func medianMilliseconds(times []time.Duration) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() / 2 * 1000
}
