package worker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/object"
)

// maxChoices is how many new objects' homes are remembered.
const maxChoices = 4096

// peers are all targets of the process, for the questions that no one of them can answer. They are safe for concurrent use.
type peers struct {
	mu      sync.Mutex
	targets map[types.NamespacedName]peer
	// choices has one for each UID. Targets ask at different times, and must get the same answer.
	choices *lru.Cache
}

// peer is a target as it was last set, with what its worker has found since.
type peer struct {
	*Target
	// documented are those objects of its rivals that its folder has.
	documented map[object.ID]bool
	// inventory is its applier's, which stands for its folder before the workers of other branches.
	inventory map[object.ID]bool
	// introduced is set once its applier has been read, and pathConflict while it shares a file with an older target.
	introduced, pathConflict bool
}

// choice is the target that answers for an object. If it is undecided, the object waits there.
type choice struct {
	target    types.NamespacedName
	undecided string
}

func newPeers() *peers {
	return &peers{targets: map[types.NamespacedName]peer{}, choices: lru.New(maxChoices)}
}

func (ps *peers) set(t *Target) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.targets[t.Name]
	p.Target = t
	ps.targets[t.Name] = p
}

func (ps *peers) remove(name types.NamespacedName) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.targets, name)
}

func (ps *peers) get(name types.NamespacedName) peer {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.targets[name]
}

// update does nothing for a target that has left.
func (ps *peers) update(name types.NamespacedName, change func(*peer)) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p, found := ps.targets[name]; found {
		change(&p)
		ps.targets[name] = p
	}
}

// watching returns those that mirror an object of a cluster, whoever keeps it, by name.
func (ps *peers) watching(cluster string, o *object.Object) (found []peer) {
	ps.mu.Lock()
	for _, p := range ps.targets {
		if _, selects := p.selecting(o); selects && p.Cluster.ID == cluster && !p.pathConflict {
			found = append(found, p)
		}
	}
	ps.mu.Unlock()
	slices.SortFunc(found, func(a, b peer) int {
		return cmp.Or(cmp.Compare(a.Name.Namespace, b.Name.Namespace), cmp.Compare(a.Name.Name, b.Name.Name))
	})
	return slices.DeleteFunc(found, func(p peer) bool { return !p.Folder.Rules.Mirrors(o) })
}

// keeps reports whether the object is its applier's, or that of a release in its folder.
func (p peer) keeps(o *object.Object) bool {
	a := p.Folder.Applier
	return p.applies(o) && (!a.Stamps(o) || !a.Rivals(o)) || p.documented[o.ID] && !a.Release(o).IsZero()
}

// mirrors reports whether an object that one target lacks is the business of another.
func (ps *peers) mirrors(cluster string, o *object.Object) bool {
	return slices.ContainsFunc(ps.watching(cluster, o), func(p peer) bool { return !p.Policy.Suspended && p.keeps(o) })
}

// home says what a target with an applier is to do about an object that has no document, and that nothing keeps.
// Those without an applier are copies that nothing deploys, so each of them has it.
func (ps *peers) home(t *Target, o *object.Object, remember bool) folder.Home {
	watching, named := ps.watching(t.Cluster.ID, o), o.Annotation(v1alpha1.TargetAnnotation)
	if slices.ContainsFunc(watching, func(p peer) bool { return p.inventory[o.ID] }) {
		watching = slices.DeleteFunc(watching, func(p peer) bool { return !p.inventory[o.ID] })
	}
	if i := slices.IndexFunc(watching, func(p peer) bool { return p.isNamedBy(o) }); i >= 0 {
		return folder.Home{Here: watching[i].Name == t.Name, Named: true}
	}
	candidates := slices.DeleteFunc(watching, func(p peer) bool { return p.Folder.Applier.IsZero() })
	switch {
	case !slices.ContainsFunc(candidates, func(p peer) bool { return p.Name == t.Name }):
		return folder.Home{Here: len(candidates) == 0} // it has left since the edit
	case named != "":
		return folder.Home{Here: showsUndecided(candidates) == t.Name, Undecided: fmt.Sprintf(
			"its annotation %s names no GitTarget that mirrors this kind in this namespace; name one of %s", v1alpha1.TargetAnnotation, listed(candidates))}
	case len(candidates) == 1:
		return folder.Home{Here: true}
	}
	last, _ := ps.choices.Get(o.UID)
	chosen, _ := last.(choice)
	if !slices.ContainsFunc(candidates, func(p peer) bool { return p.Name == chosen.target }) {
		if chosen = choose(candidates, t.Cluster.Seen(o.ID.Namespace, o.Relations())); remember {
			chosen = ps.agree(o.UID, last, chosen)
		}
	}
	return folder.Home{Here: chosen.target == t.Name, Guessed: true, Undecided: chosen.undecided}
}

// agree stores a choice in the place of the last, unless another worker has just done so.
func (ps *peers) agree(uid string, last any, chosen choice) choice {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if now, found := ps.choices.Get(uid); found && now != last {
		return now.(choice)
	}
	ps.choices.Add(uid, chosen)
	return chosen
}

// choose takes the only candidate that has some of the related objects.
func choose(candidates []peer, related []*object.Object) choice {
	near := slices.DeleteFunc(slices.Clone(candidates), func(p peer) bool { return !slices.ContainsFunc(related, p.keeps) })
	if len(near) == 1 {
		return choice{target: near[0].Name}
	}
	return choice{target: showsUndecided(candidates), undecided: fmt.Sprintf(
		"%d targets could take it; annotate it with %s=NAME, for one of %s", len(candidates), v1alpha1.TargetAnnotation, listed(candidates))}
}

// showsUndecided returns the target in whose status an object without a home waits. A suspended one would not see the
// object.
func showsUndecided(candidates []peer) types.NamespacedName {
	return candidates[max(0, slices.IndexFunc(candidates, func(p peer) bool { return !p.Policy.Suspended }))].Name
}

func (t *Target) isNamedBy(o *object.Object) bool {
	named := o.Annotation(v1alpha1.TargetAnnotation)
	return named == t.Name.Name || named == t.Name.String()
}

// listed names the first few.
func listed(targets []peer) string {
	const most = 8
	var names []string
	for _, p := range targets[:min(len(targets), most)] {
		names = append(names, p.Name.Name)
	}
	if len(targets) > most {
		names = append(names, "and others")
	}
	return strings.Join(names, ", ")
}
