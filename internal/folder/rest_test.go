package folder_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/workspace"
)

// crowd is the folders of one branch, each an overlay that Flux gives a namespace.
type crowd struct {
	*repository
	folders []*folder.Folder
	// built counts the objects that kustomize has returned.
	built int
}

func crowdOf(folders, objects int) files {
	content := files{}
	for i := range folders {
		list := "configMapGenerator: [{name: made, literals: [a=b]}]\nresources:\n"
		for n := range objects {
			content[fmt.Sprintf("app%d/item-%d.yaml", i, n)] = written(fmt.Sprint("item-", n), "old") + "  filler: " + strings.Repeat("x", 1000) + "\n"
			list += fmt.Sprintf("- item-%d.yaml\n", n)
		}
		content[fmt.Sprintf("app%d/kustomization.yaml", i)] = list
	}
	return content
}

func openCrowd(r *repository, folders int) *crowd {
	c, neighbours, config := &crowd{repository: r}, kustomize.NewNeighbours(r.dir), r.config
	config.Renderer = func(request child.Request) ([][]byte, error) {
		objects, err := renderer(request)
		c.built += len(objects)
		return objects, err
	}
	for i := range folders {
		config.Path = fmt.Sprint("app", i)
		config.Context = &render.Context{Tool: flux.Builder{}, Path: config.Path, Namespace: namespace}
		f, err := folder.OpenAmong(neighbours, r.dir, config)
		check(r.t, err)
		c.folders = append(c.folders, f)
	}
	return c
}

func (c *crowd) editIn(i int, from, to string) []string {
	c.Folder = c.folders[i]
	found, _ := c.Find(idOf("ConfigMap", "item-0"))
	return c.edit(string(encode(c.t, found.Fields)), from, to)
}

type unreadable struct{ workspace.Files }

func (unreadable) Read(string) ([]byte, error) { return nil, errors.New("out of order") }

func TestAnOverlayThatWasNotUsedLatelyRests(t *testing.T) {
	before, id := crowdOf(24, 3), idOf("ConfigMap", "item-0")
	c := openCrowd(open(t, "none", before), 24)
	// Each of these folders is still at rest when its turn comes.
	t.Run("what it holds is known without its files", func(t *testing.T) {
		_, err := c.folders[0].Sync(unreadable{c.dir}, nil)
		check(t, err)
		equal(t, "held", c.folders[0].Holds(id) && c.folders[0].HoldsLive(idOf("ConfigMap", "made-2222222222")), true)
		if found, problem := c.folders[0].Find(id); found != nil || problem == nil {
			t.Errorf("with no files, it gave %v and %v", found, problem)
		}
		_, err = c.folders[0].Sync(c.dir, nil)
		check(t, err)
	})
	t.Run("it wakes without kustomize", func(t *testing.T) {
		c.built = 0
		found, _ := c.folders[0].Find(id)
		awake, _ := c.folders[23].Find(id)
		equal(t, "fields", found.Fields, awake.Fields)
		equal(t, "objects built", c.built, 0)
	})
	t.Run("an edit builds one object, for the applier and for the folder by itself", func(t *testing.T) {
		c.built = 0
		equal(t, "problems", c.editIn(1, "old", "new"), nil)
		equal(t, "objects built", c.built, 2)
		c.expect(before.replace("app1/item-0.yaml", "old", "new"))
	})
	t.Run("it follows a commit", func(t *testing.T) {
		c.Folder = c.folders[2]
		update := c.push(files{"app2/item-0.yaml": written("renamed", "old")})
		equal(t, "removed", update.Removed, configMaps("item-0"))
		equal(t, "held", c.Holds(idOf("ConfigMap", "renamed")), true)
	})
}

// BenchmarkCrowd gives the heap that 200 overlays of 20 objects keep, and edits them in turn, or only one.
func BenchmarkCrowd(b *testing.B) {
	const folders, objects = 200, 20
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	r := open(b, "none", crowdOf(folders, objects))
	empty := heap()
	c := openCrowd(r, folders)
	kept := heap() - empty
	edits := 0
	for _, edited := range []int{folders, 1} {
		b.Run(fmt.Sprint("edited=", edited), func(b *testing.B) {
			b.ReportAllocs()
			for ; b.Loop(); edits++ {
				equal(b, "problems", c.editIn(edits%edited, `"value":"`, `"value":"a`), nil)
				c.commit()
			}
			b.ReportMetric(kept/folders/objects, "kept-B/object")
		})
	}
}
