package coverage

import (
	"cmp"
	"errors"
	"slices"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
)

// remote is one branch of one repository, in any spelling.
type remote struct{ repository, branch string }

func remoteOf(spec v1alpha1.GitBranchSpec) remote {
	return remote{applier.Repository(spec.URL), spec.Branch}
}

// location is a folder or a file.
type location struct {
	remote
	path string
}

// place is where a target would write.
type place struct {
	applier.Folder
	// branch is as the set would have it.
	branch v1alpha1.GitBranchSpec
}

// written returns the folder, or the files of values if it has nothing else.
func (p place) written() []string {
	if len(p.Writes) > 0 {
		return p.Writes
	}
	return []string{p.Path}
}

// specFor reports false for a URL of another repository.
func (d *draft) specFor(url string) (spec v1alpha1.GitBranchSpec, index int, found bool) {
	if index, spec.URL = find(d.Set, url); index < 0 {
		return spec, index, false
	}
	r := d.Set.Spec.Repositories[index]
	spec.SecretRef, spec.GitBranchSettings = r.SecretRef, r.GitBranch
	return spec, index, true
}

// locate notes an applier's places, also if it is not to be covered, since it shares them all the same.
func (d *draft) locate(l applier.Listing) {
	var why refusal
	for _, f := range l.Folders {
		spec, i, found := d.specFor(f.URL)
		if !found {
			continue
		}
		d.matched[i] = true
		var failure refusal
		if spec.Branch, failure = d.branchOf(spec, f); failure != (refusal{}) {
			why = cmp.Or(why, failure)
			continue
		}
		p, read := place{f, spec}, f.Reads
		if len(f.Writes) == 0 {
			read = append(slices.Clip(read), f.Path)
		}
		for _, name := range read {
			at := location{remoteOf(spec), name}
			d.users[at] = append(d.users[at], l.ID)
		}
		if l.Reason == "" {
			d.places[l.ID] = append(d.places[l.ID], p)
		}
	}
	switch {
	case l.Reason != "":
		d.refusals[l.ID] = refusal{reason: l.Reason, message: l.Message}
	case why.reason == v1alpha1.UncoveredBranchNotReady, why != (refusal{}) && len(d.places[l.ID]) == 0:
		d.refusals[l.ID] = why
	case len(d.places[l.ID]) == 0:
		d.refusals[l.ID] = refuse(v1alpha1.UncoveredOtherRepository, "spec.repositories does not have %s", cmp.Or(applier.Repository(l.Folders[0].URL), "its repository"))
	}
}

func (d *draft) branchOf(repository v1alpha1.GitBranchSpec, f applier.Folder) (name string, _ refusal) {
	name, err := f.Revision, gitrepo.CheckBranchName(f.Revision)
	if _, unfit := folder.CleanPath(f.Path); unfit != nil {
		return "", refuse(v1alpha1.UncoveredUnsupportedSource, "its path cannot be used: %s", applier.Quote(unfit.Error()))
	} else if err != nil && f.Revision != "" {
		err = ErrNoBranch
	} else if !f.IsBranch {
		name, err = d.Branch(repository, f.Revision)
	}
	switch d.Pending = d.Pending || errors.Is(err, ErrPending); {
	case errors.Is(err, ErrNoBranch):
		return "", refuse(v1alpha1.UncoveredPinned, "its revision %q is no branch, so no commit would reach it; have it follow one", applier.Quote(cmp.Or(f.Revision, "HEAD")))
	case err != nil:
		return "", refusal{reason: v1alpha1.UncoveredBranchNotReady, message: err.Error(), denied: errors.Is(err, gitrepo.ErrDenied)}
	}
	return name, refusal{}
}

// sharing refuses a place that another applier uses too. It would get each edit of this one's objects.
func (d *draft) sharing(id object.Applier, p place) refusal {
	for _, name := range p.written() {
		for _, other := range d.users[location{remoteOf(p.branch), name}] {
			if other != id {
				return refuse(v1alpha1.UncoveredSharedFolder,
					"%s takes %s too, and would deploy each edit; give each an overlay or values of its own, or write a GitTarget", other, applier.Quote(name))
			}
		}
	}
	return refusal{}
}
