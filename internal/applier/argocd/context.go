package argocd

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/render"
)

// digest identifies the whole spec. The generation cannot, since each status write raises it.
func digest(app *unstructured.Unstructured) (string, error) {
	text, err := json.Marshal(app.Object["spec"])
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8]), err
}

// contexts returns what the Application does with the folders of some sources: those that it builds, and those with values.
func (app *manifest) contexts(roots []source) (all []*render.Context) {
	charts := false
	for _, s := range roots {
		if !s.lendsOnly() {
			all, charts = append(all, app.builder(s).context(s)), charts || s.mayBeChart() && app.detected(s) == ""
		}
	}
	for _, s := range roots {
		for _, dir := range app.valueFolders(s) {
			if charts = true; !slices.ContainsFunc(all, func(c *render.Context) bool { return c.Covers(dir) }) {
				all = append(all, &render.Context{Tool: Builder{Chart: true}, Path: dir})
			}
		}
	}
	for _, c := range all {
		c.Charts = charts
	}
	return all
}

func (app *manifest) builder(s source) Builder {
	instance := app.Name
	if home := app.Status.ControllerNamespace; home != "" && home != app.Namespace {
		instance = app.Namespace + "_" + app.Name
	}
	text, _ := json.Marshal(s) // it was read from JSON
	return Builder{Instance: instance, Project: app.Spec.Project, Namespace: app.Spec.Destination.Namespace, Source: string(text), Chart: app.rendersChart(s)}
}

func (b Builder) context(s source) *render.Context {
	b.Directory = s.Directory
	c := &render.Context{Tool: b, Path: s.folder(), DefaultNamespace: b.Namespace}
	k := s.Kustomize
	if k == nil {
		return c
	}
	expand := b.expander(s)
	c.Namespace, c.NamePrefix, c.NameSuffix = k.Namespace, k.NamePrefix, k.NameSuffix
	c.Patches, c.Components, c.IgnoreMissingComponents = k.Patches, k.Components, k.IgnoreMissingComponents
	for _, image := range k.Images {
		c.Images = append(c.Images, render.ParseOverride(expand(image)))
	}
	for _, r := range k.Replicas {
		c.Replicas = append(c.Replicas, types.Replica{Name: r.Name, Count: int64(r.Count.IntValue())})
	}
	if len(k.CommonLabels) > 0 {
		c.BuildLabels = []types.Label{{
			Pairs:            mapValues(k.CommonLabels, expand),
			IncludeSelectors: !k.LabelWithoutSelector, IncludeTemplates: !k.LabelWithoutSelector || k.LabelIncludeTemplates,
		}}
	}
	if c.BuildAnnotations = k.CommonAnnotations; k.CommonAnnotationsEnvsubst {
		c.BuildAnnotations = mapValues(k.CommonAnnotations, expand)
	}
	return c
}

// expander fills in Argo CD's build variables, but for those that change with each commit.
func (b Builder) expander(s source) func(string) string {
	variables := map[string]string{
		"$":                                 "$",
		"ARGOCD_APP_NAME":                   b.Instance,
		"ARGOCD_APP_NAMESPACE":              b.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           b.Project,
		"ARGOCD_APP_SOURCE_PATH":            s.Path,
		"ARGOCD_APP_SOURCE_REPO_URL":        s.RepoURL,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": s.TargetRevision,
	}
	return func(text string) string {
		return os.Expand(text, func(name string) string {
			if strings.HasPrefix(name, "ARGOCD_APP_REVISION") {
				return name // stands in for a value, and is valid in a label and in a tag
			}
			return variables[name]
		})
	}
}

func mapValues(values map[string]string, f func(string) string) map[string]string {
	if values == nil {
		return nil
	}
	mapped := make(map[string]string, len(values))
	for key, value := range values {
		mapped[key] = f(value)
	}
	return mapped
}
