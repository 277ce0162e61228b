package worker

import (
	"strings"
	"testing"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
)

// The rest of this package is tested through the real binary, in test/operator.
func TestAPanicWhilePlanningFailsOnlyThePush(t *testing.T) {
	w := &writer{repo: gitrepo.New(gitrepo.Remote{}), folders: map[mirror.TargetID]*folder.Folder{}, doubts: map[mirror.TargetID]folder.Doubts{}}
	typeless := &object.Object{ID: object.ID{Kind: "ConfigMap", Name: "a"}}
	write := mirror.Write{Source: mirror.Source{Target: "shop"}, Edit: &object.Edit{ID: typeless.ID, After: typeless}}

	result := w.publish(t.Context(), job{
		publish: &mirror.Publish{Commits: []mirror.Commit{{Writes: []mirror.Write{write}}}},
		targets: map[mirror.TargetID]*Target{"shop": {Folder: folder.Config{Path: "shop"}}},
	})
	if result.Outcome != mirror.PushFailed || result.Err == nil || !strings.Contains(result.Err.Error(), "a bug") || len(w.folders) > 0 {
		t.Errorf("got %+v, with %d folders kept", result, len(w.folders))
	}
}
