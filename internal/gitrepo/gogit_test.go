package gitrepo

import (
	"bytes"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// BenchmarkGoGit runs each piece that go-git also has beside go-git's, on a
// directory of n files and 200 commits that edit one file each.
func BenchmarkGoGit(b *testing.B) {
	for _, n := range []int{500, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := New(Remote{})
			head := must(r.Commit(Hash{}, writes(manyFiles(n, 1024)), info("Start")))(b)
			commits := []*commit{r.store.commits[head]}
			for i := range 200 {
				head = must(r.Commit(head, writes(files{numbered(i): edited(i)}), info("Edit")))(b)
				commits = append(commits, r.store.commits[head])
			}
			compareTrees(b, r.store, commits)
			comparePacks(b, r, commits)
		})
	}
	data := fmt.Appendf(nil, "tree %s\ngpgsig %s\nEdit\n", Hash{1}, strings.Repeat(fmt.Sprintf("%63d\n", 0), 4096))
	compare(b, "parse-commit", func(b *testing.B) { must(parseCommit(&object{}, data))(b) }, func(b *testing.B) {
		check(b, new(gitobject.Commit).Decode(encoded(plumbing.CommitObject, data)))
	})
}

func compare(b *testing.B, name string, ours, theirs func(*testing.B)) {
	for i, run := range []func(*testing.B){ours, theirs} {
		b.Run(name+[]string{"/gitrepo", "/go-git"}[i], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run(b)
			}
		})
	}
}

func encoded(kind plumbing.ObjectType, data []byte) *plumbing.MemoryObject {
	o := &plumbing.MemoryObject{}
	o.SetType(kind)
	_, _ = o.Write(data)
	return o
}

func compareTrees(b *testing.B, s *store, commits []*commit) {
	var versions []*object
	for _, c := range commits[:maxChain+1] {
		versions = append(versions, s.subtree(must(s.resolve(c.id, "apps"))(b)))
	}
	first, update := versions[0].data, must(s.tree(versions[1]))(b).entry(0)
	stored := encoded(plumbing.TreeObject, first)
	compare(b, "edit-tree", func(*testing.B) { tree{first, indexTree(first)}.splice([]treeEntry{update}) }, func(b *testing.B) {
		var t gitobject.Tree
		check(b, t.Decode(stored))
		t.Entries[0].Hash = update.id
		check(b, t.Encode(&plumbing.MemoryObject{}))
	})
	for _, links := range []int{1, maxChain} {
		uncached := &object{data: first}
		for _, version := range versions[1 : links+1] {
			uncached = &object{base: uncached, delta: version.delta}
		}
		compare(b, fmt.Sprint("apply-deltas-", links), func(b *testing.B) { must(expand(uncached))(b) }, func(b *testing.B) {
			data := first
			for _, version := range versions[1 : links+1] {
				data = must(packfile.PatchDelta(data, version.delta))(b)
			}
		})
	}
}

func comparePacks(b *testing.B, r *Repo, commits []*commit) {
	for i, name := range []string{"pack-snapshot", "pack-edit"} {
		storage := memory.NewStorage()
		for _, item := range commits[i].introduced {
			must(storage.SetEncodedObject(encoded(item.object.kind, must(r.store.content(item.object))(b))))(b)
		}
		ids := slices.Collect(maps.Keys(storage.Objects))
		compare(b, name, func(b *testing.B) { must(r.store.pack(b.Context(), commits[i:i+1], true))(b) }, func(b *testing.B) {
			const window = 0 // no search for deltas, which is its fastest
			must(packfile.NewEncoder(&bytes.Buffer{}, storage, true).Encode(ids, window))(b)
		})
	}
	packed := bytes.Join(must(r.store.pack(b.Context(), commits, false))(b), nil)
	ours := func(b *testing.B) any {
		return must(newStore().readPack(b.Context(), bytes.NewBuffer(packed), r.limits))(b)
	}
	theirs := func(b *testing.B) any {
		storage := memory.NewStorage()
		check(b, packfile.UpdateObjectStorage(storage, bytes.NewBuffer(packed)))
		return storage
	}
	compare(b, "read-pack", func(b *testing.B) { ours(b) }, func(b *testing.B) { theirs(b) })
	compare(b, "hold", func(b *testing.B) { reportHeld(b, ours(b)) }, func(b *testing.B) { reportHeld(b, theirs(b)) })
}

// reportHeld reports the memory that is freed with objects.
func reportHeld(b *testing.B, objects any) {
	runtime.GC() // a pool's buffers outlive one collection
	with := liveHeap()
	runtime.KeepAlive(objects)
	b.ReportMetric((float64(with)-float64(liveHeap()))/(1<<20), "MiB-held")
}
