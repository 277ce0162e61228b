package argocd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
)

// Installer is the [helm.Installer] of Applications.
type Installer struct{}

// Tool implements [helm.Installer].
func (Installer) Tool() object.Tool { return argotool.Tool }

// Type implements [helm.Installer].
func (Installer) Type() helm.Ref {
	return helm.Ref{APIVersion: "argoproj.io/v1alpha1", Kind: "Application"}
}

// description is one source of an Application that is being read.
type description struct {
	helm.Inputs
	resource helm.Resource
	// app has the spec that is asked for, and the status that the cluster has.
	app *manifest
	source
	index int

	spec helm.Spec
	// files has the chart's folder. It is nil for a chart that comes as an archive.
	files workspace.Files
	// overrides is the file that sets the source's parameters, if one does.
	overrides string
}

// Describe implements [helm.Installer].
func (Installer) Describe(r helm.Resource, in helm.Inputs) (specs []helm.Spec, err error) {
	app, err := decode(&unstructured.Unstructured{Object: object.Fields{"spec": r.Fields["spec"], "status": r.Live["status"]}})
	if err != nil {
		return nil, errors.New("its fields do not have the types of an Application; correct them")
	}
	app.Namespace, app.Name = r.ID.Namespace, r.ID.Name
	for i, s := range app.Spec.all() {
		d := &description{Inputs: in, resource: r, app: app, source: s, index: i}
		if !d.isChart() || !r.Declared && !slices.ContainsFunc(app.homeFiles(s, in.IsHome), func(name string) bool { return workspace.Within(in.Dir, name) }) {
			continue
		}
		if err := d.describe(); err != nil {
			return nil, err
		}
		specs = append(specs, d.spec)
	}
	return specs, nil
}

func (d *description) isHome(s source) bool { return d.IsHome(s.RepoURL, s.TargetRevision) }

func (d *description) isChart() bool {
	if !d.mayBeChart() || !d.isHome(d.source) || d.Chart != "" {
		return d.app.rendersChart(d.source)
	}
	_, found, _ := workspace.Lookup(d.Files, path.Join(d.folder(), chart.File))
	return found
}

func (d *description) describe() error {
	// The rest of a URL may hold credentials.
	address, _, _ := strings.Cut(d.RepoURL, "?")
	d.spec.Title = cmp.Or(d.Chart, d.Path, path.Base(address))
	if err := d.addChart(); err != nil {
		return fmt.Errorf("%s: %w", d.spec.Title, err)
	}
	options := cmp.Or(d.Helm, &helmOptions{})
	s := &d.spec.Settings
	s.Name, s.Namespace = cmp.Or(options.ReleaseName, d.app.Name), cmp.Or(options.Namespace, d.app.Spec.Destination.Namespace)
	s.Capabilities, s.CRDs, s.SkipSchema = d.Capabilities, !options.SkipCRDs, options.SkipSchemaValidation
	if s.KubeVersion = cmp.Or(options.KubeVersion, s.KubeVersion); len(options.APIVersions) > 0 {
		s.APIVersions = options.APIVersions
	}
	return d.addValues(options)
}

func (d *description) addChart() (err error) {
	fetch := func(c remote.Chart) (remote.Blob, error) {
		c.Auth, c.PlainHTTP = d.credentials(c.Repository)
		return d.Fetcher.Chart(c)
	}
	if d.Chart != "" || strings.HasPrefix(d.RepoURL, "oci://") {
		c := remote.Chart{Repository: d.RepoURL, Name: d.Chart, Version: d.TargetRevision}
		if !strings.Contains(c.Repository, "://") {
			c.Repository = "oci://" + c.Repository
		}
		// A range stands for the version that Argo CD has taken.
		allowed, _ := semver.NewConstraint(cmp.Or(c.Version, "*"))
		if taken, _ := semver.NewVersion(d.app.compared().revisionOf(d.source)); allowed != nil && taken != nil && allowed.Check(taken) {
			c.Version = taken.Original()
		}
		blob, err := fetch(c)
		d.spec.Chart = chart.FromArchive(blob)
		return err
	}
	if d.files, err = d.tree(d.source); err != nil {
		return err
	}
	if err := d.override(); err != nil {
		return err
	}
	d.spec.Chart, err = chart.FromFolder(d.files, d.folder(), fetch)
	return err
}

// tree returns the repository of a source.
func (d *description) tree(s source) (workspace.Files, error) {
	if d.isHome(s) {
		return d.Files, nil
	}
	auth, _ := d.credentials(s.RepoURL)
	return d.Fetcher.Tree(remote.Git{URL: s.RepoURL, Ref: s.TargetRevision, Auth: auth})
}

// override lays the files in the chart's folder over its source.
func (d *description) override() error {
	for _, name := range d.app.builder(d.source).overrideFiles(d.folder()) {
		content, err := d.files.Read(name)
		if err != nil {
			continue
		}
		text, _ := json.Marshal(d.source) // it was read from JSON
		text, patch, err := override(text, content)
		var overridden source
		if err != nil || json.Unmarshal(text, &overridden) != nil {
			return fmt.Errorf("%s is not a part of an Application's source; correct the file", name)
		}
		if d.Helm = overridden.Helm; patch.Helm != nil && patch.Helm.Parameters != nil {
			d.overrides = name
		}
	}
	return nil
}

// credentials returns those that Argo CD has for a repository, if its Secrets may be listed. The longest match counts.
func (d *description) credentials(url string) (auth remote.Auth, plainHTTP bool) {
	secrets, _ := d.List(helm.Ref{APIVersion: "v1", Kind: "Secret", Namespace: d.app.project().Namespace}, "argocd.argoproj.io/secret-type in (repository,repo-creds)")
	bare := func(url string) string {
		return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(url, "oci://"), "/"), ".git") + "/"
	}
	longest := 0
	for _, fields := range secrets {
		var secret corev1.Secret
		if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &secret) != nil {
			continue
		}
		data := secret.Data
		if prefix, project := bare(string(data["url"])), string(data["project"]); strings.HasPrefix(bare(url), prefix) && len(prefix) > longest &&
			(project == "" || project == d.app.Spec.Project) {
			longest, plainHTTP, auth = len(prefix), string(data["insecureOCIForceHttp"]) == "true", remote.Auth{}
			for theirs, ours := range map[string]string{"username": "username", "password": "password", "bearerToken": "bearerToken", "tlsClientCertData": "tls.crt", "tlsClientCertKey": "tls.key"} {
				if len(data[theirs]) > 0 {
					auth[ours] = data[theirs]
				}
			}
		}
	}
	return auth, plainHTTP
}
