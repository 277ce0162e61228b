package worker

import (
	"errors"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/helm/chart"
)

// pollPause is how long pushes go by what was last seen outside the repository. Each fetch looks anew.
const pollPause = 30 * time.Second

var errOutdated = errors.New("a chart, a remote base or a release's values have changed")

// outside follows what folders are built from besides the repository.
type outside struct {
	// installer is nil if no release is rendered.
	installer func(object.Tool) helm.Installer
	cluster   helm.Cluster

	polled time.Time
	// stamps are those that the last poll had.
	stamps map[model.TargetID][]object.Applier
	// touched has the folders that have changed since the last fetch, with the objects that they lost.
	touched map[model.TargetID][]object.ID
	// unrendered counts such releases as of the last fetch, and grewAt is when that number last grew.
	unrendered int
	grewAt     time.Time
}

// releaseRetry says when to try the unrendered releases again, or is zero. A new one and its chart's source are often
// applied a moment after their commit is fetched, and until it is rendered, the kinds of its objects may not be watched.
func (w *writer) releaseRetry() time.Duration {
	o, unrendered := &w.outside, 0
	for _, f := range w.folders {
		unrendered += f.Unrendered()
	}
	if unrendered > o.unrendered {
		o.grewAt = time.Now()
	}
	if o.unrendered = unrendered; unrendered == 0 {
		return 0
	}
	return max(helm.Fresh, time.Since(o.grewAt)/4)
}

// releases says which of them a target with an applier renders.
func (w *writer) releases(j *job, id model.TargetID) helm.Config {
	if w.outside.installer == nil {
		return helm.Config{}
	}
	t := j.targets[id]
	return helm.Config{
		Installers: []helm.Installer{w.outside.installer(t.Folder.Applier.Tool)}, Cluster: w.outside.cluster, Stamps: j.stamps[id], IsHome: j.followed.Is,
		All: t.Rendered != nil, Elsewhere: func(release object.Applier) bool { return j.rendersElsewhere(id, release) },
		Capabilities: func() (c chart.Capabilities, err error) {
			c.KubeVersion, c.APIVersions, err = t.Cluster.Served(w.mandate)
			return c, err
		},
	}
}

// isOutdated reports whether a folder has changed in a way that the machine must hear of before anything is written.
func (w *writer) isOutdated(j *job) bool {
	if time.Since(w.outside.polled) > pollPause || !maps.EqualFunc(j.stamps, w.outside.stamps, slices.Equal) {
		w.poll(j)
	}
	return len(w.outside.touched) > 0
}

// poll closes a folder that cannot follow.
func (w *writer) poll(j *job) {
	for id, f := range w.folders {
		update, err := w.pollFolder(f)
		if err != nil {
			w.closeFolder(id)
			update.Removed = []object.ID{{}}
		}
		if update.Touched || err != nil {
			w.outside.touched[id] = append(w.outside.touched[id], update.Removed...)
		}
	}
	w.outside.polled, w.outside.stamps = time.Now(), j.stamps
}

func (w *writer) pollFolder(f *folder.Folder) (_ folder.Update, err error) {
	defer w.containPanic(&err)
	return f.Poll()
}

// addTo hands over what the polls have found.
func (o *outside) addTo(touched map[model.TargetID][]object.ID) {
	for id, removed := range o.touched {
		touched[id] = append(touched[id], removed...)
	}
	clear(o.touched)
}
