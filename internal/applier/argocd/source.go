package argocd

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
)

func (s source) repository() string { return applier.Repository(s.RepoURL) }

func (s source) folder() string { return path.Join(".", strings.TrimLeft(s.Path, "/")) }

// same reports whether two sources build the same thing, at whatever revision.
func (s source) same(other source) bool {
	return s.folder() == other.folder() && s.Chart == other.Chart && s.Ref == other.Ref &&
		(s.RepoURL == other.RepoURL || s.repository() != "" && s.repository() == other.repository())
}

func (s source) fetches(branch applier.Branch) bool {
	return branch.Is(s.RepoURL, s.TargetRevision)
}

// deployment is some sources, each at a revision.
type deployment struct {
	sourceList
	revisionList
}

func (d deployment) revisionOf(s source) string {
	revisions := d.Revisions
	if len(d.Sources) == 0 {
		revisions = []string{d.Revision}
	}
	if at := slices.IndexFunc(d.all(), s.same); at >= 0 && len(revisions) == len(d.all()) {
		return revisions[at]
	}
	return ""
}

// commit returns the one commit at which it has all the roots, if there is one.
func (d deployment) commit(roots []source) model.Revision {
	if len(roots) == 0 {
		return ""
	}
	first := d.revisionOf(roots[0])
	if !isCommit(first) || slices.ContainsFunc(roots, func(s source) bool { return d.revisionOf(s) != first }) {
		return ""
	}
	return model.Revision(first)
}

// isCommit is false for the name of a branch, which Argo CD reports when it cannot resolve it.
func isCommit(revision string) bool {
	return (len(revision) == 40 || len(revision) == 64) && strings.Trim(revision, "0123456789abcdef") == ""
}

func (app *manifest) compared() deployment {
	return deployment{app.Status.Sync.ComparedTo, app.Status.Sync.revisionList}
}

// reading is an Application as one branch sees it.
type reading struct {
	*manifest
	// roots are the sources that build a folder of the branch, and positions their places among all.
	roots     []source
	positions []int
	obstacle  *model.Obstacle
}

func newReading(app *manifest, branch applier.Branch) reading {
	r := reading{manifest: app}
	mismatch := fmt.Sprintf("has no source in the repository %s; set its repoURL to the GitBranch's URL, or name another Application", branch.URL.Repository())
	for i, s := range app.Spec.all() {
		switch {
		case s.repository() != branch.URL.Repository():
		case !branch.IsNamed(s.TargetRevision):
			mismatch = fmt.Sprintf("follows the revision %q, and not the branch; set its targetRevision to %q", cmp.Or(s.TargetRevision, "HEAD"), branch.Name)
		case s.lendsOnly() && len(app.valueFolders(s)) == 0:
			mismatch = "takes neither manifests nor Helm values from the branch; give it a source with the path of the target's folder"
		case s.Plugin != nil || app.detected(s) == "Plugin":
			mismatch = fmt.Sprintf("builds %q with a plugin; use plain manifests, kustomize or Helm", s.folder())
		default:
			r.roots, r.positions = append(r.roots, s), append(r.positions, i)
		}
	}
	skipped, _ := strconv.ParseBool(app.Annotations[skipAnnotation]) // Argo CD ignores any other value too
	switch {
	case app.Spec.SourceHydrator != nil:
		r.obstruct(model.ApplierMismatch, "syncs what its sourceHydrator writes; use spec.source, or name another Application")
	case len(r.roots) == 0:
		r.obstruct(model.ApplierMismatch, mismatch)
	case !app.Spec.Destination.local() && !branch.Remote:
		r.obstruct(model.ApplierMismatch, "deploys to another cluster; if that is its own, set spec.destination.server to https://kubernetes.default.svc")
	case skipped:
		r.obstruct(model.ApplierSuspended, "is not being reconciled; remove its annotation "+skipAnnotation)
	}
	return r
}

func (r *reading) obstruct(kind model.ObstacleKind, why string) {
	r.obstacle = &model.Obstacle{Kind: kind, Message: fmt.Sprintf("Application %s/%s %s", r.Namespace, r.Name, why)}
	if kind == model.ApplierMismatch {
		r.roots, r.positions = nil, nil
	}
}

// detected returns the type that Argo CD has found a source to have. It is empty until it has.
func (app *manifest) detected(s source) string {
	compared, detected := app.Status.Sync.ComparedTo, app.Status.SourceTypes
	if len(compared.Sources) == 0 {
		detected = []string{app.Status.SourceType}
	}
	if at := slices.IndexFunc(compared.all(), s.same); at >= 0 && at < len(detected) {
		return detected[at]
	}
	return ""
}

// lendsOnly reports whether the source only lends its files to the charts of others.
func (s source) lendsOnly() bool { return s.Path == "" && s.Chart == "" && s.Ref != "" }

// mayBeChart is false if the spec says that it is something else.
func (s source) mayBeChart() bool {
	return !s.lendsOnly() && s.Plugin == nil && s.Kustomize == nil && s.Directory == Directory{}
}

// rendersChart reports whether a source is known to be one.
func (app *manifest) rendersChart(s source) bool {
	return s.mayBeChart() && (s.Helm != nil || s.Chart != "" || app.detected(s) == "Helm")
}

// valueFolders returns those in the repository of a source from which any chart of the Application takes values.
func (app *manifest) valueFolders(in source) (dirs []string) {
	isHome := func(url, revision string) bool { return url == in.RepoURL && revision == in.TargetRevision }
	for _, s := range app.Spec.all() {
		if !app.rendersChart(s) {
			continue
		}
		for _, file := range app.homeFiles(s, isHome) {
			dirs = append(dirs, path.Dir(file[:strings.IndexAny(file+"*", "*?[")]+"x"))
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// names are those by which a sync window may select it. Its own cluster has two.
func (d destination) names() []string {
	names := []string{cmp.Or(d.Server, d.Name)}
	if d.local() {
		names = append(names, "in-cluster", "https://kubernetes.default.svc")
	}
	return names
}

// local reports whether it is the cluster that holds the Application. Only
// Argo CD's Secrets could tell that another name or address means the same.
func (d destination) local() bool {
	if d.Server == "" {
		return d.Name == "in-cluster"
	}
	u, err := url.Parse(d.Server)
	return err == nil && (u.Hostname() == "kubernetes.default.svc" || strings.HasPrefix(u.Hostname(), "kubernetes.default.svc."))
}
