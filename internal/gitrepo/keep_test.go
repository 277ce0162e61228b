package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"testing"

	"backflow.dev/backflow/test/cluster/gitserver"
)

func TestKeepHoldsWhatLiesBetween(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	tips := []Tip{f.publish(Tip{}, manyFiles(100, 10))}
	for i := range 5 {
		tips = append(tips, f.publish(tips[i], files{numbered(0): fmt.Sprint(i + 1)}))
	}
	first := f.commit(tips[5].Commit, files{numbered(0): "6"})
	second := f.commit(first, files{numbered(0): "7"})
	f.collect(tips[2].Commit, second, Hash{}, Hash{1})

	for i, c := range []Hash{tips[2].Commit, tips[3].Commit, tips[4].Commit, tips[5].Commit, first, second} {
		equal(t, fmt.Sprint(i+2), contentOf(t, f.Repo, c)[numbered(0)])
	}
	if _, err := f.Read(tips[1].Commit, numbered(0)); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a freed commit: %v, want an error that does not claim absence", err)
	}
	check(t, f.Push(t.Context(), tips[5], second))
	f.agrees(second)
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestMemoryStaysFlatOverManyCommits(t *testing.T) {
	r := New(Remote{})
	anchor := must(r.Commit(Hash{}, writes(files{"unrelated": "1"}), info("Kept for ever")))(t)
	r.tip = must(r.Commit(Hash{}, writes(manyFiles(100, 1024)), info("Start")))(t)
	edit := func(from, to int) (peak uint64) {
		for i := from; i < to; i++ {
			previous := r.tip
			r.tip = must(r.Commit(r.tip, []Change{{Path: numbered(i % 100), Content: fmt.Appendf(nil, "%-1024d", i)}}, info("Edit")))(t)
			r.Keep(previous, anchor)
			if i%997 == 0 {
				peak = max(peak, liveHeap())
			}
		}
		return peak
	}
	early, late := edit(0, 10_000), edit(10_000, 100_000)
	if late > early+1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}

func TestUnpushedCommitsDoNotEachHoldATree(t *testing.T) {
	r := New(Remote{})
	head := must(r.Commit(Hash{}, writes(manyFiles(10_000, 10)), info("Start")))(t)
	before := liveHeap()
	for i := range 500 {
		head = must(r.Commit(head, writes(files{numbered(i): "edited"}), info("Edit")))(t)
		r.Keep(head)
	}
	if after := liveHeap(); after > before+20<<20 {
		t.Errorf("500 commits hold %d MiB", (after-before)>>20)
	}
	for i := 499; i >= 0; i-- { // far more versions than the cache holds
		parent := r.store.commits[head].parents[0]
		equal(t, []string{numbered(i)}, must(r.Changed(parent, head, "."))(t))
		head = parent
	}
}
