package worker

import (
	"strings"
	"testing"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// The rest of this package is tested through the real binary, in test/operator.
func TestAPanicWhilePlanningFailsOnlyThePush(t *testing.T) {
	w := &writer{repo: gitrepo.New(gitrepo.Remote{}), folders: map[model.TargetID]*folder.Folder{}, doubts: map[model.TargetID]folder.Doubts{}}
	typeless := &object.Object{ID: object.ID{Kind: "ConfigMap", Name: "a"}}
	write := model.Write{Source: model.Source{Target: "shop"}, Edit: &object.Edit{ID: typeless.ID, After: typeless}}

	result := w.publish(t.Context(), &job{
		publish: &model.Publish{Commits: []model.Commit{{Writes: []model.Write{write}}}},
		targets: map[model.TargetID]*Target{"shop": {Folder: folder.Config{Path: "shop"}}},
	})
	if result.Outcome != model.PushFailed || result.Err == nil || !strings.Contains(result.Err.Error(), "a bug") || len(w.folders) > 0 {
		t.Errorf("got %+v, with %d folders kept", result, len(w.folders))
	}
}
