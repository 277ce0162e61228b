package argocd

import (
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// Indexed returns what [List] needs.
func Indexed() []applier.Indexed {
	return []applier.Indexed{{Resource: resource("applications"), Fields: [][]string{
		{"metadata", "annotations", "argocd.argoproj.io/tracking-id"},
		{"status", "controllerNamespace"}, {"status", "sourceType"}, {"status", "sourceTypes"}, {"status", "sync", "comparedTo"},
	}}}
}

// List describes every Application that is not being deleted.
func List(index applier.Index) (all []applier.Listing, _ error) {
	found, err := index.All(resource("applications"))
	for _, raw := range found {
		if raw.GetDeletionTimestamp() != nil {
			continue
		}
		l := applier.Listing{ID: object.Applier{Tool: argotool.Tool, Namespace: raw.GetNamespace(), Name: raw.GetName()}, Marks: &object.Object{}}
		if c, err := newChild(raw, applier.Branch{}); err != nil {
			l.Reason, l.Message = v1alpha1.UncoveredUnsupportedSource, "it cannot be read: "+applier.Quote(err.Error())
		} else {
			l.Marks = c.marks
			c.describe(&l)
		}
		all = append(all, l)
	}
	return all, err
}

func (app *manifest) describe(l *applier.Listing) {
	sources, inline, explicit := app.Spec.all(), false, false
	l.Release = len(sources) > 0 && app.Spec.Destination.local()
	for i, s := range sources {
		l.Release = l.Release && (s.lendsOnly() || app.rendersChart(s))
		if h := s.Helm; h != nil {
			inline, explicit = inline || h.Values != "" || len(h.ValuesObject)+len(h.Parameters) > 0, explicit || len(h.ValueFiles) > 0
		}
		if !slices.ContainsFunc(sources[:i], s.sharesRevision) && !isCommit(s.TargetRevision) {
			l.Folders = append(l.Folders, app.foldersAt(s)...)
		}
	}
	// Where files alone have its values, an edit belongs into those.
	l.Release = l.Release && (inline || !explicit)
	switch {
	case app.Spec.SourceHydrator != nil:
		l.Folders, l.Reason, l.Message = nil, v1alpha1.UncoveredUnsupportedSource, "it syncs what its sourceHydrator writes, and no edit belongs there"
	case !app.Spec.Destination.local():
		l.Reason, l.Message = v1alpha1.UncoveredOtherCluster,
			"it deploys to another cluster; write a GitTarget with a KubeProvider for that, or set its destination to https://kubernetes.default.svc"
	case len(l.Folders) > 0:
	case slices.ContainsFunc(sources, func(s source) bool { return isCommit(s.TargetRevision) }):
		l.Reason, l.Message = v1alpha1.UncoveredPinned, "its targetRevision is a commit, so no other would reach it; have it follow a branch"
	default:
		l.Reason, l.Message = v1alpha1.UncoveredUnsupportedSource, "it has neither manifests nor Helm values in a repository, or builds them with a plugin"
	}
}

func (s source) sharesRevision(other source) bool {
	return s.RepoURL == other.RepoURL && s.TargetRevision == other.TargetRevision
}

// foldersAt returns those in the repository and at the revision of a source: each that has manifests, and the one with the last file of values.
func (app *manifest) foldersAt(in source) (folders []applier.Folder) {
	at := applier.Folder{URL: in.RepoURL}
	if at.Revision, at.IsBranch = strings.CutPrefix(in.TargetRevision, "refs/heads/"); at.Revision == "HEAD" {
		at.Revision = ""
	}
	var (
		roots    []source
		explicit []string
	)
	for _, s := range app.Spec.all() {
		if s.sharesRevision(in) && s.Chart == "" && !strings.HasPrefix(s.RepoURL, "oci://") && s.Plugin == nil && app.detected(s) != "Plugin" {
			roots = append(roots, s)
		}
		if app.rendersChart(s) {
			files := app.homeFiles(s, func(url, revision string) bool { return url == in.RepoURL && revision == in.TargetRevision })
			at.Reads = append(at.Reads, files...)
			explicit = append(explicit, slices.DeleteFunc(files, func(name string) bool { return s.Chart == "" && name == path.Join(s.folder(), defaultValues) })...)
		}
	}
	if len(explicit) == 0 {
		explicit = at.Reads
	}
	contexts := app.contexts(roots)
	last := slices.IndexFunc(contexts, func(c *render.Context) bool { return len(explicit) > 0 && c.Covers(explicit[len(explicit)-1]) })
	for i, c := range contexts {
		if folder := at; i == last || !c.IsChart() {
			if folder.Path = c.Path; c.IsChart() {
				folder.Writes = slices.DeleteFunc(slices.Clone(explicit), func(name string) bool { return !c.Covers(name) })
			}
			folders = append(folders, folder)
		}
	}
	return folders
}
