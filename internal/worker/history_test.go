package worker

import (
	"slices"
	"testing"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func TestARestartLearnsWhichDocumentsOthersRemoved(t *testing.T) {
	document := func(name string) gitrepo.Change {
		return gitrepo.Change{Path: "apps/" + name + ".yaml", Content: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", namespace: shop}\n")}
	}
	w := writerWith(t, "apps/restored.yaml", string(document("restored").Content))
	backflow := object.Author{Email: "backflow@example.org"}
	commit := func(email string, change gitrepo.Change) {
		who := gitrepo.Signature{Email: email}
		var err error
		if w.at, err = w.repo.Commit(w.at, []gitrepo.Change{change}, gitrepo.CommitInfo{Author: who, Committer: who, Message: "Edit\n\nBackflow-Author: unknown"}); err != nil {
			t.Fatal(err)
		}
	}
	commit("ada@example.org", document("earlier"))
	j := &job{
		branch: Branch{Committer: backflow}, fetch: &model.Fetch{Recover: map[model.TargetID]model.Revision{"shop": revision(w.at)}},
		targets: map[model.TargetID]*Target{"shop": {Folder: folder.Config{Path: "apps", Applier: object.Applier{Tool: fluxtool.Tool}}}},
	}
	commit("ada@example.org", gitrepo.Change{Path: "apps/restored.yaml", Remove: true})
	commit(backflow.Email, document("mirrored"))
	commit("ada@example.org", document("restored"))
	commit("ada@example.org", gitrepo.Change{Path: "README.md", Content: []byte("Shop\n")})

	removed := removedSince(t, w, j)
	if got, want := removed, []object.ID{{Kind: "ConfigMap", Namespace: "shop", Name: "restored"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARestartLearnsOfADocumentRemovedAcrossABrokenBuild(t *testing.T) {
	const with, without, broken = "resources: [kept.yaml, x.yaml]\n", "resources: [kept.yaml]\n", "resources: [missing.yaml]\n"
	for name, c := range map[string]struct {
		// The cursor is at the first.
		kustomizations []string
		// The empty name stands for any document.
		want []string
	}{
		"restored by the fix":  {[]string{with, without, broken, with}, []string{"x"}},
		"never away":           {[]string{with, broken, with}, nil},
		"broken at the cursor": {[]string{broken, with}, []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: shop, name: "
			w := writerWith(t, "apps/kept.yaml", configMap+"kept}\n")
			commit := func(path, content string) {
				who := gitrepo.Signature{Email: "ada@example.org"}
				var err error
				if w.at, err = w.repo.Commit(w.at, []gitrepo.Change{{Path: path, Content: []byte(content)}}, gitrepo.CommitInfo{Author: who, Committer: who, Message: "Edit"}); err != nil {
					t.Fatal(err)
				}
			}
			commit("apps/x.yaml", configMap+"x}\n")
			commit("apps/kustomization.yaml", c.kustomizations[0])
			j := &job{
				fetch:   &model.Fetch{Recover: map[model.TargetID]model.Revision{"shop": revision(w.at)}},
				targets: map[model.TargetID]*Target{"shop": {Folder: folder.Config{Path: "apps", Applier: object.Applier{Tool: fluxtool.Tool}}}},
			}
			for _, content := range c.kustomizations[1:] {
				commit("apps/kustomization.yaml", content)
			}

			removed := removedSince(t, w, j)
			var got []string
			for _, id := range removed {
				got = append(got, id.Name)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func removedSince(t *testing.T, w *writer, j *job) (removed []object.ID) {
	t.Helper()
	g, err := w.readGap(t.Context(), j, "shop", w.at)
	if err != nil {
		t.Fatal(err)
	}
	w.openAppliedFolders(j)
	for _, commit := range w.history(j, "shop", g) {
		removed = append(removed, commit.Removed...)
	}
	return removed
}

func TestAFetchTellsOfADocumentThatWasAwayForOneCommit(t *testing.T) {
	const name, manifest = "apps/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\n"
	w := writerWith(t, name, manifest)
	j := &job{targets: map[model.TargetID]*Target{"shop": {Folder: folder.Config{Path: "apps", Applier: object.Applier{Tool: fluxtool.Tool}}}}}
	w.openAppliedFolders(j)
	tip := w.at
	for _, change := range []gitrepo.Change{{Path: name, Content: []byte("# gone\n")}, {Path: name, Content: []byte(manifest)}} {
		var err error
		if tip, err = w.repo.Commit(tip, []gitrepo.Change{change}, gitrepo.CommitInfo{Message: "Edit"}); err != nil {
			t.Fatal(err)
		}
	}
	tips, complete, err := w.between(t.Context(), w.at, tip)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := w.follow(j, tips, complete, tip)["shop"], []object.ID{{Kind: "ConfigMap", Namespace: "shop", Name: "a"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPanicWhileReadingAForeignCommitOnlyClosesTheFolder(t *testing.T) {
	w := writerWith(t, "apps/a.yaml", "# first\n")
	w.folders["shop"] = &folder.Folder{} // it was never opened, so any use of it panics
	tip, err := w.repo.Commit(w.at, []gitrepo.Change{{Path: "apps/a.yaml", Content: []byte("# second\n")}}, gitrepo.CommitInfo{Message: "Edit"})
	if err != nil {
		t.Fatal(err)
	}
	if _, touched := w.moveFolders(tip)["shop"]; !touched || len(w.folders) > 0 {
		t.Errorf("touched=%t, with %d folders kept", touched, len(w.folders))
	}
}
