package argocd

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // the operator's image has no zone files

	"github.com/robfig/cron/v3"
)

// maxLookAhead is how many openings and closings are tried for the end of a freeze.
const maxLookAhead = 500

// syncWindow is an entry of an AppProject. Its manualSync is left out, since that is for people.
type syncWindow struct {
	Kind         string   `json:"kind"`
	Schedule     string   `json:"schedule"`
	Duration     string   `json:"duration"`
	TimeZone     string   `json:"timeZone"`
	Applications []string `json:"applications"`
	Namespaces   []string `json:"namespaces"`
	Clusters     []string `json:"clusters"`
	AndOperator  bool     `json:"andOperator"`
}

// selects goes by any of the lists, or with andOperator by all that are not empty.
func (w syncWindow) selects(app *manifest) bool {
	var answers []bool
	try := func(patterns []string, names ...string) {
		if len(patterns) > 0 {
			answers = append(answers, slices.ContainsFunc(patterns, func(pattern string) bool { return globMatches(pattern, names...) }))
		}
	}
	try(w.Applications, app.Name)
	try(w.Namespaces, app.Spec.Destination.Namespace)
	try(w.Clusters, app.Spec.Destination.names()...)
	return slices.Contains(answers, true) && (!w.AndOperator || !slices.Contains(answers, false))
}

// period is a parsed window.
type period struct {
	project, kind string
	starts        cron.Schedule
	length        time.Duration
	zone          *time.Location
}

func (w syncWindow) parse(project string) (p period, err error) {
	p = period{project: project, kind: w.Kind}
	// The parser panics at a "TZ=" that no space follows.
	if p.starts, err = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(w.Schedule + " "); err != nil {
		return p, fmt.Errorf("the schedule %q", w.Schedule)
	}
	if p.length, err = time.ParseDuration(w.Duration); err != nil {
		return p, fmt.Errorf("the duration %q", w.Duration)
	}
	if p.zone, err = time.LoadLocation(w.TimeZone); err != nil {
		p.zone = time.UTC // as in Argo CD
	}
	return p, nil
}

// at reports whether the window is open, and the next time at which that may
// change, or zero. Like Argo CD, it reads the whole schedule by the zone's offset at that moment.
func (p period) at(now time.Time) (open bool, change time.Time) {
	local := now.In(p.zone)
	_, seconds := local.Zone()
	offset := time.Duration(seconds) * time.Second
	start := p.starts.Next(now.UTC().Add(offset).Add(-p.length))
	if start.IsZero() {
		return true, time.Time{} // to Argo CD, a date that never comes has passed
	}
	change = start.Add(-offset)
	if open = !change.After(now); open {
		change = change.Add(p.length)
	}
	_, newOffset := local.ZoneBounds()
	return open, sooner(now, change, newOffset)
}

// sooner returns the first of two times that is after now, or zero.
func sooner(now, a, b time.Time) time.Time {
	if a.After(now) && (!b.After(now) || a.Before(b)) {
		return a
	}
	if b.After(now) {
		return b
	}
	return time.Time{}
}

// calendar is the windows that select an Application.
type calendar []period

// at returns a window that forbids syncs, if any does, and the next time at which that may change.
func (c calendar) at(now time.Time) (forbidding *period, change time.Time) {
	var denying, closed *period
	allowed := false
	for _, p := range c {
		open, next := p.at(now)
		change = sooner(now, change, next)
		switch {
		case p.kind == "deny" && open:
			denying = &p
		case p.kind == "allow" && open:
			allowed = true
		case p.kind == "allow":
			closed = &p
		}
	}
	if denying == nil && !allowed {
		return closed, change
	}
	return denying, change
}

// freeze says why no sync may start, or nothing, and when to ask again.
func (c calendar) freeze(now time.Time) (why string, change time.Time) {
	forbidding, change := c.at(now)
	switch {
	case forbidding == nil:
		return "", change
	case forbidding.kind == "deny":
		why = fmt.Sprintf("a deny window of AppProject %s is open", forbidding.project)
	default:
		why = fmt.Sprintf("no allow window of AppProject %s is open", forbidding.project)
	}
	for i, end := 0, change; i < maxLookAhead && !end.IsZero(); i++ {
		still, next := c.at(end)
		if still == nil {
			return why + "; syncs may start again at " + end.UTC().Format(time.RFC3339), change
		}
		end = next
	}
	return why, change
}
