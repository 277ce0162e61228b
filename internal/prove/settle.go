package prove

import (
	"slices"

	"backflow.dev/backflow/internal/model"
)

// Setback is why an attempt to write several items together was undone.
type Setback struct {
	// Blamed has the items to leave out, by their index in the attempt. One that turned out to need nothing has no problem.
	Blamed map[int]*model.Problem
	// Failure is for when no item can be singled out.
	Failure Failure
}

// Settle writes as many of the items as it can, in as few attempts as it can. An attempt writes all
// that it is given and returns nil, or leaves no trace. The result has the items that were left out.
func Settle[T comparable](items []T, attempt func([]T) *Setback) map[T]*model.Problem {
	out := map[T]*model.Problem{}
	for groups := [][]T{items}; len(groups) > 0; {
		group := groups[0]
		if groups = groups[1:]; len(group) == 0 {
			continue
		}
		switch setback := attempt(group); {
		case setback == nil:
		case setback.Failure.Kind == Fatal:
			for _, item := range slices.Concat(append(groups, group)...) {
				out[item] = &setback.Failure.Problem
			}
			return out
		case len(setback.Blamed) > 0:
			var rest []T
			for i, item := range group {
				if problem, blamed := setback.Blamed[i]; blamed {
					out[item] = problem
				} else {
					rest = append(rest, item)
				}
			}
			groups = slices.Insert(groups, 0, rest)
		case len(group) == 1:
			out[group[0]] = &setback.Failure.Problem
		default:
			groups = slices.Insert(groups, 0, group[:len(group)/2], group[len(group)/2:])
		}
	}
	return out
}
