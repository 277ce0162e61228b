package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier"
)

// +kubebuilder:rbac:groups=argoproj.io,resources=appprojects,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get

// project has the fields of an AppProject that Backflow uses.
type project struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		SyncWindows   []syncWindow `json:"syncWindows"`
		SignatureKeys []struct{}   `json:"signatureKeys"`
		// SourceIntegrity succeeds SignatureKeys in version 3.5.
		SourceIntegrity struct {
			Git struct {
				Policies []signaturePolicy `json:"policies"`
			} `json:"git"`
		} `json:"sourceIntegrity"`
	} `json:"spec"`
}

func (app *manifest) project() types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(app.Status.ControllerNamespace, app.Namespace), Name: cmp.Or(app.Spec.Project, "default")}
}

// rules are what an Application's projects demand at one moment.
type rules struct {
	freeze, verifier string

	// They hold until one of these projects changes, or until expiry if that is not zero.
	namespace string
	projects  []string
	expiry    time.Time
}

// readRules takes a project that cannot be used for a freeze. An error means that there was no answer.
func (a *Application) readRules(ctx context.Context, app *manifest) (rules, error) {
	r := rules{namespace: app.project().Namespace, projects: []string{app.project().Name}}
	var windows calendar
	for i := 0; i < len(r.projects); i++ {
		name, own := r.namespace+"/"+r.projects[i], i == 0
		p, problem, err := a.readProject(ctx, r.namespace, r.projects[i])
		switch {
		case err != nil:
			return r, fmt.Errorf("reading AppProject %s: %w", name, err)
		case p == nil && problem == "" && !own:
			continue // Argo CD does without a global project that is missing
		case p == nil:
			r.freeze = fmt.Sprintf("the sync windows of AppProject %s are unknown, since %s",
				name, cmp.Or(problem, "it does not exist; create it, or correct the Application's spec.project"))
			return r, nil
		case own: // signature keys and further projects are not inherited
			r.verifier = p.verifier(app, a.branch)
			global, err := a.globalProjects(ctx, p)
			if err != nil {
				return r, err
			}
			r.projects = append(r.projects, global...)
		}
		for _, w := range p.Spec.SyncWindows {
			if !w.selects(app) {
				continue
			}
			parsed, err := w.parse(name)
			if err != nil {
				r.freeze = applier.Quote(fmt.Sprintf("a sync window of AppProject %s has %v, which is not valid; correct that", name, err))
				return r, nil
			}
			windows = append(windows, parsed)
		}
	}
	r.freeze, r.expiry = windows.freeze(time.Now())
	return r, nil
}

func (a *Application) projects(namespace string) dynamic.ResourceInterface {
	return a.client.Resource(resource("appprojects")).Namespace(namespace)
}

// readProject returns nothing at all for one that does not exist.
func (a *Application) readProject(ctx context.Context, namespace, name string) (p *project, problem string, err error) {
	if len(rest.IsValidPathSegmentName(namespace)) > 0 {
		return nil, "", nil
	}
	list, err := a.projects(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Sprintf("the operator may not list appprojects.argoproj.io in the namespace %s; grant it list and watch there", namespace), nil
	case apierrors.IsNotFound(err), err == nil && len(list.Items) == 0:
		return nil, "", nil
	case err != nil:
		return nil, "", err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(list.Items[0].Object, &p); err != nil {
		return nil, fmt.Sprintf("its spec cannot be read (%s); correct that", applier.Quote(err.Error())), nil
	}
	return p, "", nil
}

// globalProjects names those whose windows a project inherits, if Argo CD's settings may be read.
func (a *Application) globalProjects(ctx context.Context, p *project) (names []string, err error) {
	const settings = "argocd-cm"
	configMaps := a.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"})
	cm, err := configMaps.Namespace(p.Namespace).Get(ctx, settings, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s/%s: %w", p.Namespace, settings, err)
	}
	var entries []struct {
		ProjectName   string               `json:"projectName"`
		LabelSelector metav1.LabelSelector `json:"labelSelector"`
	}
	text, _, _ := unstructured.NestedString(cm.Object, "data", "globalProjects")
	_ = yaml.Unmarshal([]byte(text), &entries) // Argo CD ignores a broken setting too
	for _, entry := range entries {
		selector, err := metav1.LabelSelectorAsSelector(&entry.LabelSelector)
		if err == nil && entry.ProjectName != p.Name && selector.Matches(labels.Set(p.Labels)) {
			names = append(names, entry.ProjectName)
		}
	}
	return names, nil
}

// watchRules calls changed when the rules of the last Read may have ceased to hold.
func (a *Application) watchRules(ctx context.Context, changed func()) {
	var (
		watched rules
		stops   []func()
		expired <-chan time.Time
	)
	stop := func() {
		for _, stop := range stops {
			stop()
		}
	}
	defer stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-expired:
			changed()
		case r := <-a.lastRules:
			if expired = nil; !r.expiry.IsZero() {
				expired = time.After(time.Until(r.expiry))
			}
			if r.namespace == watched.namespace && slices.Equal(r.projects, watched.projects) {
				continue
			}
			stop()
			watched, stops = r, nil
			for _, name := range r.projects {
				stops = append(stops, a.client.Share(resource("appprojects"), types.NamespacedName{Namespace: r.namespace, Name: name}, changed))
			}
		}
	}
}

// noteRules hands rules to watchRules, in the place of any that it has not taken.
func (a *Application) noteRules(r rules) {
	for {
		select {
		case a.lastRules <- r:
			return
		case <-a.lastRules:
		}
	}
}
