package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
)

func TestTheBranchesOfARepositoryShareItsPushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &writer{repo: gitrepo.New(gitrepo.Remote{}), pace: &pace{}}
		for i, step := range []struct {
			after   time.Duration
			url     string
			outcome model.PushOutcome
			made    model.Revision
			rest    time.Duration
		}{
			{0, "https://github.com/a/shop", model.PushBehind, "c", 0},
			{0, "https://github.com/a/shop", model.PushAccepted, "", 0},
			{0, "https://github.com/a/shop", model.PushAccepted, "c", 10 * time.Second},
			{time.Second, "git@github.com:A/shop.git", model.PushRejected, "c", 19 * time.Second},
			{0, "https://github.com/a/other", model.PushAccepted, "c", 10 * time.Second},
			{0, "https://git.example.org/a/shop", model.PushAccepted, "c", 0},
			{time.Minute, "https://github.com/a/shop", model.PushAccepted, "c", 10 * time.Second},
		} {
			time.Sleep(step.after)
			url, err := gitrepo.ParseURL(step.url)
			result := model.Published{Outcome: step.outcome, Commits: []model.CommitResult{{Revision: step.made}}}
			if got := w.paced(&job{branch: Branch{Remote: gitrepo.Remote{URL: url}}}, result).Rest; got != step.rest || err != nil {
				t.Errorf("step %d: a rest of %v, want %v: %v", i, got, step.rest, err)
			}
		}
	})
}
