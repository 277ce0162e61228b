package flux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/chart/common"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// Installer is the [helm.Installer] of HelmReleases.
type Installer struct{}

// Tool implements [helm.Installer].
func (Installer) Tool() object.Tool { return fluxtool.Releases }

// Type implements [helm.Installer].
func (Installer) Type() helm.Ref {
	return helm.Ref{APIVersion: helmv2.GroupVersion.String(), Kind: helmv2.HelmReleaseKind}
}

// description is a HelmRelease that is being read.
type description struct {
	helm.Inputs
	id object.ID
	// live is zero without a cluster, and before the release is applied.
	wanted, live helmv2.HelmRelease
}

// Describe implements [helm.Installer].
func (Installer) Describe(r helm.Resource, in helm.Inputs) ([]helm.Spec, error) {
	if !r.Declared {
		return nil, nil // all that may be written is in the resource, or named by it
	}
	d := description{Inputs: in, id: r.ID}
	if convert(r.Fields, &d.wanted) != nil || convert(r.Live, &d.live) != nil {
		return nil, errors.New("its fields do not have the types of a HelmRelease; correct them")
	}
	d.wanted.Namespace = r.ID.Namespace
	var spec helm.Spec
	switch s := d.wanted.Spec; {
	case s.ChartRef != nil:
		spec.Title = s.ChartRef.Kind + " " + s.ChartRef.Name
	case s.Chart != nil:
		spec.Title = fmt.Sprintf("%s in %s %s", s.Chart.Spec.Chart, s.Chart.Spec.SourceRef.Kind, s.Chart.Spec.SourceRef.Name)
	default:
		return nil, errors.New("it names no chart; set spec.chart or spec.chartRef")
	}
	spec.Name, spec.Namespace, spec.Capabilities = shortened(d.wanted.GetReleaseName()), d.wanted.GetReleaseNamespace(), in.Capabilities
	spec.OnlyThese, spec.SkipSchema = len(spec.APIVersions) > 0, d.wanted.GetUpgrade().DisableSchemaValidation
	if common := d.wanted.Spec.CommonMetadata; common != nil {
		spec.Labels, spec.Annotations = common.Labels, common.Annotations
	}
	spec.Post = &helm.Post{Store: storePostRenderers}
	for _, renderer := range object.AsList(object.AsMap(r.Fields["spec"])["postRenderers"]) {
		spec.Post.Steps = append(spec.Post.Steps, object.AsMap(object.AsMap(renderer)["kustomize"]))
	}
	if err := d.addValues(&spec); err != nil {
		return nil, err
	}
	if err := d.addChart(&spec); err != nil {
		return nil, fmt.Errorf("%s: %w", spec.Title, err)
	}
	return []helm.Spec{spec}, nil
}

// convert leaves its result as it is for nil.
func convert[T any](fields object.Fields, into *T) error {
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func storePostRenderers(release object.Fields, steps []object.Fields) {
	var renderers []any
	for _, step := range steps {
		renderers = append(renderers, object.Fields{"kustomize": step})
	}
	spec := object.AsMap(release["spec"])
	if spec["postRenderers"] = renderers; len(renderers) == 0 {
		delete(spec, "postRenderers")
	}
}

// addValues merges them with Flux's own function, whose order has exceptions.
func (d description) addValues(spec *helm.Spec) (err error) {
	var all, public []meta.ValuesReference
	for i, ref := range d.wanted.Spec.ValuesFrom {
		id := object.ID{Kind: ref.Kind, Namespace: d.id.Namespace, Name: ref.Name}
		if declared, sealed := d.Document(id); ref.Kind == "ConfigMap" && !sealed {
			all, public, spec.Layers = append(all, ref), append(public, ref), append(spec.Layers, d.layer(ref, declared != nil))
			continue
		}
		// Flux hashes a generated name after it has decrypted the content.
		if live := d.live.Spec.ValuesFrom; i < len(live) && live[i].Kind == ref.Kind && sameStem(live[i].Name, ref.Name) {
			ref.Name = live[i].Name
		}
		ref.Optional = ref.Optional || d.live.Name == ""
		all, spec.Layers = append(all, ref), append(spec.Layers, helm.Layer{})
	}
	spec.Layers = append(spec.Layers, helm.Layer{Values: d.wanted.GetValues(), Object: d.id, At: workspace.Place{Path: []any{"spec", "values"}}})
	if spec.Values, err = d.merge(d.wanted.GetValues(), all...); err == nil && len(public) < len(all) {
		spec.Public, err = d.merge(d.wanted.GetValues(), public...)
	}
	return err
}

func sameStem(a, b string) bool {
	a, _ = build.CutHash(a)
	b, _ = build.CutHash(b)
	return a == b
}

func (d description) layer(ref meta.ValuesReference, declared bool) (l helm.Layer) {
	l.Values, _ = d.merge(nil, ref) // the merge of all meets the same error
	if l.Form = helm.Text; ref.TargetPath != "" {
		l.Form = helm.Parameter
	}
	if !declared {
		return l
	}
	l.Object = object.ID{Kind: ref.Kind, Namespace: d.id.Namespace, Name: ref.Name}
	l.At.Path = []any{"data", ref.GetValuesKey()}
	l.Shared = func() bool {
		kind := Installer{}.Type()
		kind.Namespace = d.id.Namespace
		live, err := d.List(kind, "")
		return err != nil || slices.ContainsFunc(slices.Concat(live, d.Documents(d.id.Group, d.id.Kind)), func(fields object.Fields) bool {
			var other helmv2.HelmRelease
			return convert(fields, &other) == nil && other.Name != d.id.Name && (other.Namespace == "" || other.Namespace == d.id.Namespace) &&
				slices.ContainsFunc(other.Spec.ValuesFrom, func(theirs meta.ValuesReference) bool {
					return theirs.Kind == ref.Kind && sameStem(theirs.Name, ref.Name) && theirs.GetValuesKey() == ref.GetValuesKey()
				})
		})
	}
	return l
}

func (d description) merge(inline common.Values, refs ...meta.ValuesReference) (object.Fields, error) {
	values, err := chartutil.ChartValuesFromReferences(context.Background(), logr.Discard(), valuesReader{read: d.readValues}, d.id.Namespace, inline, refs...)
	// Its cause may quote what could not be parsed.
	if failure, found := errors.AsType[*chartutil.ErrValuesReference](err); found {
		return nil, fmt.Errorf("the key %s of %s %s cannot be used (%w); correct it, or spec.valuesFrom", failure.Key, failure.Kind, failure.Name, failure.Reason)
	}
	return values, err
}

// readValues takes the folder's ConfigMaps before the cluster's.
func (d description) readValues(_ context.Context, kind string, key client.ObjectKey) (object.Fields, error) {
	if fields, sealed := d.Document(object.ID{Kind: kind, Namespace: key.Namespace, Name: key.Name}); fields != nil && kind == "ConfigMap" && !sealed {
		return fields, nil
	}
	fields, err := d.Get(helm.Ref{APIVersion: "v1", Kind: kind, Namespace: key.Namespace, Name: key.Name})
	if fields == nil && err == nil {
		err = apierrors.NewNotFound(corev1.Resource(kind), key.Name)
	}
	return fields, err
}

// valuesReader is as much of a client as Flux needs to merge values.
type valuesReader struct {
	client.Client
	read func(ctx context.Context, kind string, key client.ObjectKey) (object.Fields, error)
}

func (r valuesReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := "ConfigMap"
	if _, isSecret := into.(*corev1.Secret); isSecret {
		kind = "Secret"
	}
	fields, err := r.read(ctx, kind, key)
	if err == nil && convert(fields, &into) != nil {
		return fmt.Errorf("the data of %s %s is not text; correct it", kind, key)
	}
	return err
}
