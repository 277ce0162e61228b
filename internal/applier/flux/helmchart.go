package flux

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"helm.sh/helm/v4/pkg/chart/common"
	corev1 "k8s.io/api/core/v1"

	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/remote"
)

// shortened is a release's name as Helm can store it.
func shortened(name string) string {
	const longest, kept = 53, 40
	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%s-%x", name[:kept], sha256.Sum256([]byte(name)))[:longest]
}

// readSource reads one of source-controller's objects.
func readSource[T any](d description, kind, namespace, name string) (found T, err error) {
	ref := helm.Ref{APIVersion: sourcev1.GroupVersion.String(), Kind: kind, Namespace: cmp.Or(namespace, d.id.Namespace), Name: name}
	fields, err := d.Get(ref)
	if err == nil && fields == nil {
		err = fmt.Errorf("%s %s/%s does not exist; create it, or correct the reference", kind, ref.Namespace, name)
	}
	return found, cmp.Or(err, convert(fields, &found))
}

// addChart takes the chart that is installed, for as long as the spec allows that. It asks Flux's
// artifact server first, which has the very bytes and needs no credentials, and is often out of reach.
func (d description) addChart(spec *helm.Spec) error {
	installed := cmp.Or(d.live.Status.History.Latest(), &helmv2.Snapshot{})
	switch ref := d.wanted.Spec.ChartRef; {
	case ref == nil:
		template := d.wanted.Spec.Chart.Spec
		wanted := sourcev1.HelmChart{Spec: sourcev1.HelmChartSpec{
			Chart: template.Chart, Version: template.Version, ValuesFiles: template.ValuesFiles, IgnoreMissingValuesFiles: template.IgnoreMissingValuesFiles,
			SourceRef: sourcev1.LocalHelmChartSourceReference{Kind: template.SourceRef.Kind, Name: template.SourceRef.Name},
		}}
		wanted.Namespace = cmp.Or(template.SourceRef.Namespace, d.id.Namespace)
		// Flux makes this of the spec that it has, which may be older.
		built, _ := readSource[sourcev1.HelmChart](d, sourcev1.HelmChartKind, wanted.Namespace, d.wanted.GetHelmChartName())
		if was, is := built.Spec, wanted.Spec; was.Chart == is.Chart && was.SourceRef.Name == is.SourceRef.Name && slices.Equal(was.ValuesFiles, is.ValuesFiles) {
			wanted.Status = built.Status
		}
		return d.addBuilt(spec, wanted, installed)
	case ref.Kind == sourcev1.HelmChartKind:
		built, err := readSource[sourcev1.HelmChart](d, ref.Kind, ref.Namespace, ref.Name)
		if built.Namespace = cmp.Or(ref.Namespace, d.id.Namespace); err != nil {
			return err
		}
		return d.addBuilt(spec, built, installed)
	case ref.Kind == sourcev1.OCIRepositoryKind:
		return d.addPulled(spec, ref, installed)
	}
	return fmt.Errorf("its chart is an %s, which Backflow cannot read; use a HelmChart or an OCIRepository", d.wanted.Spec.ChartRef.Kind)
}

// addArtifact reports whether the server had it.
func (d description) addArtifact(spec *helm.Spec, artifact *meta.Artifact) (bool, error) {
	if artifact == nil {
		return false, nil
	}
	blob, err := d.Fetcher.Artifact(artifact.URL, artifact.Digest)
	spec.Chart = chart.FromArchive(blob)
	return err == nil, err
}

func allows(constraint, version string) bool {
	allowed, err := semver.NewConstraint(cmp.Or(constraint, "*"))
	parsed, parseErr := semver.NewVersion(version)
	return err == nil && parseErr == nil && allowed.Check(parsed)
}

func (d description) addBuilt(spec *helm.Spec, built sourcev1.HelmChart, installed *helmv2.Snapshot) error {
	s, artifact := built.Spec, built.Status.Artifact
	fromRepository := s.SourceRef.Kind == sourcev1.HelmRepositoryKind
	if fromRepository && installed.ChartName == path.Base(s.Chart) && allows(s.Version, installed.ChartVersion) {
		if spec.Version, s.Version = installed.ChartVersion, installed.ChartVersion; len(s.ValuesFiles) > 0 {
			s.Version, _, _ = strings.Cut(s.Version, "+") // Flux adds to a chart that it packs anew
		}
	}
	if fromRepository && artifact != nil && !allows(s.Version, artifact.Revision) {
		artifact = nil
	}
	had, unreached := d.addArtifact(spec, artifact)
	if had {
		return nil
	}
	var (
		read func(name string) ([]byte, error)
		err  error
	)
	switch s.SourceRef.Kind {
	case sourcev1.HelmRepositoryKind:
		spec.Chart, err = d.fromRepository(built.Namespace, s)
		read = spec.Chart.Read
	case sourcev1.GitRepositoryKind:
		spec.Chart, read, err = d.fromGit(built.Namespace, s)
	default:
		err = cmp.Or(unreached, fmt.Errorf("its chart is in a %s, which only Flux's artifact server has; let the operator reach that", s.SourceRef.Kind))
	}
	if err != nil || len(s.ValuesFiles) == 0 {
		return err
	}
	spec.Defaults, err = mergeFiles(read, s)
	return err
}

// mergeFiles returns the values that take the place of the chart's own.
func mergeFiles(read func(string) ([]byte, error), s sourcev1.HelmChartSpec) (string, error) {
	merged := common.Values{}
	for _, name := range s.ValuesFiles {
		content, err := read(path.Clean(name))
		if errors.Is(err, fs.ErrNotExist) && s.IgnoreMissingValuesFiles {
			continue
		}
		values, parseErr := common.ReadValues(content)
		if err = cmp.Or(err, parseErr); err != nil {
			return "", fmt.Errorf("its values file %s cannot be read (%w); correct it, or valuesFiles", name, err)
		}
		merged = chartutil.MergeMaps(merged, values)
	}
	return merged.YAML()
}

func (d description) fromRepository(namespace string, s sourcev1.HelmChartSpec) (chart.Chart, error) {
	repository, err := readSource[sourcev1.HelmRepository](d, s.SourceRef.Kind, namespace, s.SourceRef.Name)
	if err != nil {
		return chart.Chart{}, err
	}
	r := repository.Spec
	blob, err := d.Fetcher.Chart(remote.Chart{
		Repository: r.URL, Name: s.Chart, Version: s.Version, PlainHTTP: r.Insecure, Auth: d.auth(namespace, r.SecretRef, r.CertSecretRef),
	})
	return chart.FromArchive(blob), err
}

func (d description) fromGit(namespace string, s sourcev1.HelmChartSpec) (_ chart.Chart, read func(string) ([]byte, error), err error) {
	repository, err := readSource[sourcev1.GitRepository](d, s.SourceRef.Kind, namespace, s.SourceRef.Name)
	if err != nil {
		return chart.Chart{}, nil, err
	}
	files, ref := d.Files, cmp.Or(repository.Spec.Reference, &sourcev1.GitRepositoryRef{})
	if branch, _ := follows(ref); branch == "" || !d.IsHome(repository.Spec.URL, branch) {
		revision := cmp.Or(ref.Commit, ref.Name, ref.Tag, branch)
		if artifact := repository.Status.Artifact; artifact != nil {
			revision = string(commitOf(artifact.Revision))
		} else if revision == "" {
			return chart.Chart{}, nil, fmt.Errorf("only Flux can tell which tag the range of GitRepository %s means; name a tag", repository.Name)
		}
		if files, err = d.Fetcher.Tree(remote.Git{URL: repository.Spec.URL, Ref: revision, Auth: d.auth(namespace, repository.Spec.SecretRef)}); err != nil {
			return chart.Chart{}, nil, err
		}
	}
	c, err := chart.FromFolder(files, path.Join(".", path.Clean("/"+s.Chart)), d.Fetcher.Chart)
	return c, files.Read, err
}

func (d description) addPulled(spec *helm.Spec, ref *helmv2.CrossNamespaceSourceReference, installed *helmv2.Snapshot) error {
	repository, err := readSource[sourcev1.OCIRepository](d, ref.Kind, ref.Namespace, ref.Name)
	if err != nil {
		return err
	}
	r, artifact := repository.Spec, repository.Status.Artifact
	if spec.Version = installed.ChartVersion; artifact != nil && !strings.HasSuffix(artifact.Revision, installed.OCIDigest) {
		artifact = nil
	}
	if had, _ := d.addArtifact(spec, artifact); had {
		return nil
	}
	wanted := cmp.Or(r.Reference, &sourcev1.OCIRepositoryRef{})
	blob, err := d.Fetcher.Chart(remote.Chart{
		Repository: r.URL, Version: cmp.Or(wanted.SemVer, wanted.Tag, "latest"), Digest: cmp.Or(installed.OCIDigest, wanted.Digest), PlainHTTP: r.Insecure,
		Auth: d.auth(cmp.Or(ref.Namespace, d.id.Namespace), r.SecretRef, r.CertSecretRef),
	})
	spec.Chart = chart.FromArchive(blob)
	return err
}

// auth leaves out a Secret that cannot be read. The host then says that it wants credentials.
func (d description) auth(namespace string, refs ...*meta.LocalObjectReference) remote.Auth {
	auth := remote.Auth{}
	for _, ref := range refs {
		if ref == nil {
			continue
		}
		var secret corev1.Secret
		if fields, err := d.Get(helm.Ref{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: ref.Name}); err == nil && convert(fields, &secret) == nil {
			maps.Copy(auth, secret.Data)
		}
	}
	return auth
}
