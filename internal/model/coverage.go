package model

import "k8s.io/apimachinery/pkg/util/resourceversion"

// Coverage says that a commit holds every edit of a source from the
// resourceVersion First to Last. An empty First means all up to Last.
type Coverage struct {
	Source
	First, Last string
}

// Includes reports whether the edit at a resourceVersion is among those held.
func (r Coverage) Includes(version string) bool {
	return (r.First == "" || notAfter(r.First, version)) && notAfter(version, r.Last)
}

// Held returns Covers without the deletions that were not carried out. A replay
// takes a commit's word for those, and would leave their documents for good.
func (c Commit) Held(verdicts []Verdict) (held []Coverage) {
	for _, r := range c.Covers {
		part, begun := Coverage{Source: r.Source, First: r.First}, true
		for i, w := range c.Writes {
			if w.Source != r.Source || w.Edit != nil && !r.Includes(w.Edit.ResourceVersion) {
				continue
			}
			switch failed := len(verdicts[i].Refused)+len(verdicts[i].Diverged) > 0; {
			case failed && (w.Edit == nil || w.Edit.After == nil):
				if begun && part.Last != "" {
					held = append(held, part)
				}
				begun = false
			case w.Edit == nil:
			case begun:
				part.Last = w.Edit.ResourceVersion
			default:
				part.First, part.Last, begun = w.Edit.ResourceVersion, w.Edit.ResourceVersion, true
			}
		}
		if part.Last = r.Last; begun {
			held = append(held, part)
		}
	}
	return held
}

// notAfter is false for versions that cannot be compared.
func notAfter(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order <= 0
}
