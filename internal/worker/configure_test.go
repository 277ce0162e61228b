package worker

import (
	"testing"

	"backflow.dev/backflow/internal/folder"
)

func TestACursorIsForOneClusterTargetAndSpec(t *testing.T) {
	shop := Target{UID: "1", Cluster: Cluster{ID: "here"}, Folder: folder.Config{Path: "apps"}, Selection: "configmaps"}
	stored := journalKey("remote", &shop)
	for name, c := range map[string]struct {
		change func(*Target)
		same   bool
	}{
		"another target":      {func(t *Target) { t.UID = "2" }, false},
		"another cluster":     {func(t *Target) { t.Cluster.ID = "there" }, false},
		"another folder":      {func(t *Target) { t.Folder.Path = "infra" }, false},
		"other objects":       {func(t *Target) { t.Selection = "services" }, false},
		"a reconcile request": {func(t *Target) { t.Request = "now" }, true},
	} {
		changed := shop
		if c.change(&changed); (journalKey("remote", &changed) == stored) != c.same {
			t.Errorf("%s: the cursor is kept: %t", name, !c.same)
		}
	}
	if journalKey("fork", &shop) == stored {
		t.Error("the cursor is kept for another remote")
	}
}
