package argocd

import (
	"strings"
	"testing"

	"backflow.dev/backflow/internal/model"
)

func TestObstacles(t *testing.T) {
	const mismatch, suspended = model.ApplierMismatch, model.ApplierSuspended
	for name, c := range map[string]struct {
		change func(*script)
		kind   model.ObstacleKind
		remedy string
	}{
		"SSH":              {func(s *script) { s.Spec.Source.RepoURL = "git@GIT.example.com:acme/shop" }, "", ""},
		"credentials":      {func(s *script) { s.Spec.Source.RepoURL = "https://me:hunter2@git.example.com/acme/shop" }, "", ""},
		"HEAD":             {func(s *script) { s.Spec.Source.TargetRevision = "HEAD" }, "", ""},
		"no revision":      {func(s *script) { s.Spec.Source.TargetRevision = "" }, "", ""},
		"full ref":         {func(s *script) { s.Spec.Source.TargetRevision = "refs/heads/main" }, "", ""},
		"in-cluster":       {func(s *script) { s.Spec.Destination = destination{Name: "in-cluster"} }, "", ""},
		"not skipped":      {func(s *script) { s.Annotations = map[string]string{skipAnnotation: "false"} }, "", ""},
		"other repository": {func(s *script) { s.Spec.Source.RepoURL = "https://me:hunter2@git.example.com/acme/blog" }, mismatch, "repoURL"},
		"malformed URL":    {func(s *script) { s.Spec.Source.RepoURL = "https://me:hunter2@%" }, mismatch, "repoURL"},
		"no source":        {func(s *script) { s.Spec.Source = nil }, mismatch, "repoURL"},
		"other branch":     {func(s *script) { s.Spec.Source.TargetRevision = "dev" }, mismatch, `targetRevision to "main"`},
		"pinned":           {func(s *script) { s.Spec.Source.TargetRevision = string(commitA) }, mismatch, "targetRevision"},
		"Helm":             {func(s *script) { s.Spec.Source.Helm = &helmOptions{} }, "", ""},
		"plugin":           {func(s *script) { s.Spec.Source.Plugin = &struct{}{} }, mismatch, "plugin"},
		"detected chart":   {func(s *script) { s.compare(commitA, synced); s.Status.SourceType = "Helm" }, "", ""},
		"values only":      {func(s *script) { s.Spec.Sources = []source{{RepoURL: repoURL, Ref: "values"}} }, mismatch, "path"},
		"other server":     {func(s *script) { s.Spec.Destination.Server = "https://me:hunter2@prod.example.com" }, mismatch, "destination.server"},
		"other cluster":    {func(s *script) { s.Spec.Destination = destination{Name: "prod"} }, mismatch, "destination.server"},
		"skipped":          {func(s *script) { s.Annotations = map[string]string{skipAnnotation: "True"} }, suspended, skipAnnotation},
	} {
		s := newScript(t)
		c.change(s)
		state := s.read()
		var got model.Obstacle
		if state.Obstacle != nil {
			got = *state.Obstacle
		}
		if got.Kind != c.kind || !strings.Contains(got.Message, c.remedy) || strings.Contains(got.Message, "hunter2") {
			t.Errorf("%s: got %+v, want %q with %q", name, got, c.kind, c.remedy)
		}
		if state.UID == "" || (len(state.Roots) == 0) != (c.kind == mismatch) {
			t.Errorf("%s: the UID is %q, with %d roots", name, state.UID, len(state.Roots))
		}
	}
}

func TestAnotherDestinationSuitsARemoteTarget(t *testing.T) {
	s, branch := newScript(t), mainBranch(t)
	s.Spec.Destination, branch.Remote = destination{Name: "prod"}, true
	if r := newReading(s.manifest, branch); r.obstacle != nil {
		t.Errorf("got %+v", r.obstacle)
	}
}

func TestFolderIsClean(t *testing.T) {
	for path, want := range map[string]string{"": ".", ".": ".", "/": ".", "./apps/": "apps", "/apps//shop": "apps/shop"} {
		if got := (source{Path: path}).folder(); got != want {
			t.Errorf("%q is %q, want %q", path, got, want)
		}
	}
}
