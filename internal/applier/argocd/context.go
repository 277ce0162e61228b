package argocd

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// digest identifies the whole spec. The generation cannot, since each status write raises it.
func digest(app *unstructured.Unstructured) (string, error) {
	text, err := json.Marshal(app.Object["spec"])
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8]), err
}

// context returns what the Application adds to the files of a source.
func (app *manifest) context(s source) *render.Context {
	c := &render.Context{Tool: object.ArgoCD, Path: s.folder(), DefaultNamespace: app.Spec.Destination.Namespace}
	// Argo CD removes a directory with no options from the spec.
	if s.Directory != (directoryOptions{}) {
		c.Directory = new(render.Directory(s.Directory))
	}
	k := s.Kustomize
	if k == nil {
		return c
	}
	expand := app.expander(s)
	c.Namespace, c.NamePrefix, c.NameSuffix = k.Namespace, k.NamePrefix, k.NameSuffix
	c.Patches, c.Components, c.IgnoreMissingComponents = k.Patches, k.Components, k.IgnoreMissingComponents
	for _, image := range k.Images {
		c.Images = append(c.Images, parseImage(expand(image)))
	}
	for _, r := range k.Replicas {
		c.Replicas = append(c.Replicas, types.Replica{Name: r.Name, Count: int64(r.Count.IntValue())})
	}
	c.Labels, c.Annotations = mapValues(k.CommonLabels, expand), k.CommonAnnotations
	if k.CommonAnnotationsEnvsubst {
		c.Annotations = mapValues(k.CommonAnnotations, expand)
	}
	c.LabelsInSelectors = !k.LabelWithoutSelector
	c.LabelsInTemplates = !k.LabelWithoutSelector || k.LabelIncludeTemplates
	return c
}

// expander fills in Argo CD's build variables, but for those that change with each commit.
func (app *manifest) expander(s source) func(string) string {
	instance := app.Name
	if home := app.Status.ControllerNamespace; home != "" && home != app.Namespace {
		instance = app.Namespace + "_" + app.Name
	}
	variables := map[string]string{
		"$":                                 "$",
		"ARGOCD_APP_NAME":                   instance,
		"ARGOCD_APP_NAMESPACE":              app.Spec.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           app.Spec.Project,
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

// parseImage reads an argument of "kustomize edit set image": [name=]image[:tag][@digest].
func parseImage(text string) types.Image {
	name, reference, renamed := strings.Cut(text, "=")
	if !renamed {
		reference = text
	}
	var image types.Image
	reference, image.Digest, _ = strings.Cut(reference, "@")
	if colon := strings.LastIndexByte(reference, ':'); colon > strings.LastIndexByte(reference, '/') {
		reference, image.NewTag = reference[:colon], reference[colon+1:]
	}
	if image.Name = reference; renamed {
		image.Name, image.NewName = name, reference
	}
	for _, part := range []*string{&image.NewName, &image.NewTag, &image.Digest} {
		if *part == "*" { // leave it as it is
			*part = ""
		}
	}
	return image
}
