package gitrepo

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// drawChanges draws changes that are valid for content, and applies them to
// it. The names sort differently as files and as directories.
func drawChanges(t *rapid.T, content files) []Change {
	part := rapid.SampledFrom([]string{"a", "a.b", "a-", "a0", "A", "é", "apps", "config-000030.yaml"})
	text := rapid.SampledFrom([]string{"", "1", "2", strings.Repeat("long ", 999), strings.Repeat("long ", 500) + "er" + strings.Repeat("long ", 499)})
	changes := map[string]Change{}
	for range rapid.IntRange(1, 6).Draw(t, "changes") {
		name := strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "path"), "/")
		// Make room, or just remove.
		for other := range content {
			if other == name || strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
				delete(content, other)
				changes[other] = Change{Path: other, Remove: true}
			}
		}
		if rapid.Bool().Draw(t, "write") {
			content[name] = text.Draw(t, "content")
			changes[name] = Change{Path: name, Content: []byte(content[name])}
		}
	}
	return slices.Collect(maps.Values(changes))
}

// importTrees has git build a tree from scratch for each version, and returns their hashes.
func importTrees(f *fixture, branch string, versions []files) []string {
	var script strings.Builder
	for _, content := range versions {
		fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter alice <a@example.org> 1 +0000\ndata 0\ndeleteall\n", branch)
		for name, text := range content {
			fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", name, len(text), text)
		}
	}
	f.gitWith(script.String(), "fast-import", "--quiet")
	return strings.Fields(f.git("log", "--reverse", "--format=%T", branch))
}

func changedPaths(before, after files) []string {
	var names []string
	for name, text := range before {
		if now, ok := after[name]; !ok || now != text {
			names = append(names, name)
		}
	}
	for name := range after {
		if _, ok := before[name]; !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// TestMain fixes the seed, so that a run can be repeated. -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func TestTreesEqualGits(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.git("config", "receive.unpackLimit", "1") // loose objects would only cost time
	ctx, run := context.Background(), 0
	rapid.Check(t, func(t *rapid.T) {
		run++
		remote := f.remote
		remote.Branch = fmt.Sprint("ours-", run)
		writer, reader := New(remote), New(remote)
		defer writer.Close()
		defer reader.Close()

		content := manyFiles(rapid.SampledFrom([]int{1, 80}).Draw(t, "files"), 1)
		first := must(writer.Commit(Hash{}, writes(content), info("Start")))(t)
		check(t, writer.Push(ctx, Tip{}, first))
		base := must(reader.Fetch(ctx))(t)

		commits, versions := []Hash{first}, []files{maps.Clone(content)}
		for range rapid.IntRange(1, 12).Draw(t, "commits") {
			parent := commits[len(commits)-1]
			head := must(writer.Commit(parent, drawChanges(t, content), info("Edit")))(t)
			equal(t, maps.Equal(content, versions[len(versions)-1]), head == parent)
			if head != parent {
				commits, versions = append(commits, head), append(versions, maps.Clone(content))
			}
			if rapid.Bool().Draw(t, "collect") {
				writer.collect(head)
			}
		}
		check(t, writer.Push(ctx, base, commits[len(commits)-1]))
		must(reader.Fetch(ctx))(t)
		reader.collect(first)

		trees := importTrees(f, fmt.Sprint("theirs-", run), versions)
		for _, r := range []*Repo{writer, reader} {
			for i, c := range commits {
				equal(t, trees[i], r.store.commits[c].tree.String())
				equal(t, versions[i], contentOf(t, r, c))
				equal(t, changedPaths(versions[i/2], versions[i]), must(r.Changed(commits[i/2], c, "."))(t))
			}
		}
		f.gitWith(fmt.Sprintf("delete refs/heads/ours-%d\ndelete refs/heads/theirs-%[1]d\n", run), "update-ref", "--stdin")
	})
	f.git("fsck", "--strict")
}
