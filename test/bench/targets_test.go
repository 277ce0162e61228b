package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// BenchmarkManyTargets compares an edit among 500 targets on 100 branches, one
// of whose remotes hangs, with an edit while there is only one target. Each
// branch has a namespace, and each of its targets one ConfigMap there.
//
// The edits of "ratio" are spread over a minute, the longest period of any
// upkeep, so that they meet all of it. Those of "rushed-ratio" follow each
// other at once, and so also meet the status writes of the edits before them.
func BenchmarkManyTargets(b *testing.B) {
	const perBranch = 5
	first := newRig(b, 0, "")
	first.start()
	addTarget := func(r *rig) {
		name := fmt.Sprintf("shop-%d", r.objects)
		r.Must(r.create(r.objects, "target: "+name))
		r.CreateTarget(name, "{path: apps/%s, collections: [{resources: [configmaps], labelSelector: {matchLabels: {target: %[1]s}}}]}", name)
		r.objects++
	}
	first.CreateBranch("main", branchSpec)
	addTarget(first)
	first.WaitReady("GitTarget/shop-0")
	first.observe()
	// The edits cannot take turns, since the other targets' upkeep would slow the baseline too.
	first.edit() // warms up
	alone, aloneRushed := editInTurn([]*rig{first}, spreadGap), editInTurn([]*rig{first}, 0)
	first.Repo.Intercept(nil)

	branches := []*rig{first}
	for len(branches) < max(2, scaled(100)) {
		r := rigOn(first.Stage, b, 0)
		r.CreateBranch("main", branchSpec)
		branches = append(branches, r)
	}
	for _, r := range branches {
		for r.objects < perBranch {
			addTarget(r)
		}
	}
	for _, r := range branches {
		for i := range perBranch {
			r.WaitReady(fmt.Sprintf("GitTarget/shop-%d", i))
		}
		r.observe()
		r.edit() // warms up
	}

	hanging, others := branches[0], branches[1:]
	released, hung := make(chan struct{}), make(chan struct{}, 1)
	defer close(released)
	hanging.Repo.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		select {
		case hung <- struct{}{}:
		default:
		}
		<-released
		next.ServeHTTP(w, req)
	})
	hanging.SetValue(nameOf(0), "stuck")
	<-hung

	var crowded, crowdedRushed []time.Duration
	for b.Loop() {
		crowded = append(crowded, editInTurn(others, spreadGap)...)
		crowdedRushed = append(crowdedRushed, editInTurn(others, 0)...)
	}
	reportRatio(b, "alone", crowded, alone)
	b.ReportMetric(medianMilliseconds(crowdedRushed)/medianMilliseconds(aloneRushed), "rushed-ratio")
	b.ReportMetric(first.peakMiB(), "peak-MiB")
}

const (
	turns     = 99
	spreadGap = time.Minute / turns
)

// editInTurn times edits on one rig after another, whose starts are at least gap apart.
func editInTurn(rigs []*rig, gap time.Duration) []time.Duration {
	var times []time.Duration
	for i := range turns {
		next := time.Now().Add(gap)
		times = append(times, rigs[i%len(rigs)].edit().took)
		time.Sleep(time.Until(next))
	}
	return times
}
