//go:build e2e

package e2e_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

var stormSeed = flag.Uint64("seed", 0, "seed of the random edits; 0 picks one")

// storm makes random edits to the ConfigMaps of some appliers, and keeps a record of them.
type storm struct {
	*shop
	random   *rand.Rand
	appliers []pairing
	seeded   string
	made     int

	// names are the ConfigMaps that people want to exist, and want their data.
	names []string
	want  values
	// uids are those of the ConfigMaps that people created.
	uids map[string]types.UID
	// sequences have each value that people gave to a key, in order. The empty one is absence.
	sequences map[string][]string
}

// newStorm sets up an applier and a target for each folder. A label tells their objects apart.
func newStorm(s *shop, folders ...string) *storm {
	seed := *stormSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	s.T.Logf("-seed %d", seed)
	st := &storm{shop: s, random: rand.New(rand.NewPCG(seed, 0)), want: values{}, uids: map[string]types.UID{}, sequences: map[string][]string{}}

	files := map[string]string{}
	for _, folder := range folders {
		a := pairing{namespace: s.applier.namespace, name: s.Namespace + "-" + folder, target: folder}
		st.appliers = append(st.appliers, a)
		for i := range 6 {
			name := fmt.Sprint(folder, "-", i)
			files[a.folder()+"/"+name+".yaml"] = fmt.Sprintf(
				"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  labels: {folder: %s}\ndata:\n  value: seed\n  spare: seed\n", name, folder)
			for _, key := range []string{name, name + ".spare"} {
				st.want[key], st.sequences[key] = "seed", []string{"seed"}
			}
			if i > 0 { // the first stays out of the storm, since Argo CD does not empty an Application
				st.names = append(st.names, name)
			}
		}
	}
	st.seeded, s.applier = s.Commit(files), st.appliers[0]
	for _, a := range st.appliers {
		s.install(a, s.with("GitRepository", "spec.interval", "5s"), s.with("Kustomization", "spec.interval", "5s"))
	}
	s.waitLive(st.want)
	s.CreateBranch("main", "")
	for _, a := range st.appliers {
		s.createTarget(a, fmt.Sprintf("collections: [{resources: [configmaps], labelSelector: {matchLabels: {folder: %s}}}],", a.target)+
			"prune: {mode: OnEvent, delay: 2s, maxPercent: 100},")
	}
	for _, name := range s.targets {
		s.WaitReady(name)
	}
	s.converge(st.want)
	s.expectCommits(st.seeded)
	return st
}

func (st *storm) note(key, value string) {
	if st.sequences[key] == nil {
		st.sequences[key] = []string{""}
	}
	st.sequences[key] = append(st.sequences[key], value)
	if st.want[key] = value; value == "" {
		delete(st.want, key)
	}
}

// edit makes n edits. Each has an effect whatever the applier has undone: values
// are new, and a removed entry is one that nobody has written since the seed.
func (st *storm) edit(n int) {
	st.T.Helper()
	for range n {
		st.lag.Store(int64(st.random.IntN(400)) * int64(time.Millisecond))
		time.Sleep(time.Duration(st.random.ExpFloat64() * float64(200*time.Millisecond)))
		st.made++
		value := fmt.Sprint("v", st.made)
		person := st.As([]string{"kubectl-edit", "kubectl-patch", "kubectl-client-side-apply", "k9s"}[st.random.IntN(4)])
		at := st.random.IntN(len(st.names))
		name := st.names[at]
		switch roll := st.random.IntN(100); {
		case roll < 15:
			folder := st.appliers[st.random.IntN(len(st.appliers))].target
			name = fmt.Sprint(folder, "-new-", st.made)
			person.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {folder: %s}}, data: {value: %s}}", name, folder, value)
			st.names, st.uids[name] = append(st.names, name), st.Get("ConfigMap/"+name).GetUID()
			st.note(name, value)
		case roll < 30 && len(st.names) > 3:
			person.Delete("ConfigMap/" + name)
			st.names = slices.Delete(st.names, at, at+1)
			delete(st.uids, name)
			for key := range st.want {
				if key == name || strings.HasPrefix(key, name+".") {
					st.note(key, "")
				}
			}
		case roll < 40:
			person.Patch("ConfigMap/"+name, "data: {key%d: %s}", st.made, value)
			st.note(fmt.Sprint(name, ".key", st.made), value)
		case roll < 50 && st.want[name+".spare"] != "":
			person.Patch("ConfigMap/"+name, "data: {spare: null}")
			st.note(name+".spare", "")
		default:
			person.SetValue(name, value)
			st.note(name, value)
		}
	}
}

// finish wants every edit to be live and in Git, with no revert on the way, and then nothing more.
func (st *storm) finish() {
	st.T.Helper()
	defer st.checkHistory()
	st.converge(st.want)
	// An applier comes to a commit of the other folder in its own time, and status follows it there.
	for _, a := range st.appliers {
		st.In(a.namespace).Patch(st.applierRef(a), "metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
		st.WaitStatus("GitTarget/"+a.target, func(status v1alpha1.GitTargetStatus) bool { return status.LastAppliedCommit == st.Head() })
	}
	st.converge(st.want)
	st.expectQuiet()
	st.Must(differ("the cluster", st.live(), st.want))
	for name, uid := range st.uids {
		if st.Get("ConfigMap/"+name).GetUID() != uid {
			st.T.Errorf("%s was pruned on the way", name)
		}
	}
	st.expectMetric("backflow_withheld_writes_total", 1, "reason", "overwrite")
	if dropped := st.Metric("git_writes_dropped_total"); dropped > 0 {
		st.T.Errorf("%v edits were dropped", dropped)
	}
	st.T.Logf("%d commits, %v overwrites, %v repairs, %d requests", len(st.Subjects(st.seeded)),
		st.Metric("backflow_withheld_writes_total", "reason", "overwrite"), st.Metric("backflow_repairs_total"), st.requests())
}

// checkHistory wants each commit to move each key forwards in its sequence, or leave it alone.
func (st *storm) checkHistory() {
	st.T.Helper()
	remaining := maps.Clone(st.sequences)
	parsed := map[string]values{}
	for commit := range strings.FieldsSeq(st.RunGit("rev-list", "--reverse", "main")) {
		state := values{}
		for line := range strings.Lines(st.RunGit("ls-tree", "-r", commit)) {
			blob := strings.Fields(line)[2]
			if parsed[blob] == nil {
				parsed[blob] = values{}
				parsed[blob].add(st.parse(st.RunGit("cat-file", "blob", blob)))
			}
			maps.Copy(state, parsed[blob])
		}
		for key, sequence := range remaining {
			at := slices.Index(sequence, state[key])
			if at < 0 {
				st.T.Errorf("%s goes back from %q to %q; people made it %q:\n%s", key, sequence[0], state[key], st.sequences[key], st.RunGit("show", commit))
				return
			}
			remaining[key] = sequence[at:]
		}
	}
}

func editsAtRandomMomentsAllStay(s *shop) {
	st := newStorm(s, "shop")
	keepEdits := func(keep bool) {
		s.Patch(scenario.Target, "spec: {applier: {keepEdits: %t}}", keep)
		s.WaitReady(scenario.Target)
	}
	keepEdits(false)
	s.overwrite("shop-0", "first")
	st.note("shop-0", "first")
	st.edit(50)
	keepEdits(true) // which does nothing without the webhook
	st.edit(50)
	st.finish()
}

// editsStayAcrossRestarts has two appliers. With Flux they share one source.
func editsStayAcrossRestarts(s *shop) {
	st := newStorm(s, "shop", "till")
	s.waitJournals()
	st.edit(25)

	restarted := make(chan error, 1)
	go func() { restarted <- s.rig.controllers.Restart(s.T.Context()) }()
	st.edit(25)
	s.Must(<-restarted)
	st.edit(10)

	s.Operator.Kill()
	st.edit(15)
	s.set("shop-0", "unseen")
	st.note("shop-0", "unseen")
	for _, a := range st.appliers {
		s.rig.product.rerun(s, a)
	}
	s.runOperator()
	st.edit(25)
	if s.rig.product == (fluxCD{}) {
		st.deleteStrays()
	}
	st.finish()
}

// deleteStrays does what the Applied condition asks. Flux records its inventory at the end
// of a run, so if it is killed in the run that first applies a deleted object, it never prunes that.
func (st *storm) deleteStrays() {
	st.T.Helper()
	st.waitCommitted(st.want)
	st.Eventually(func() error {
		for _, target := range st.targets {
			status, _ := st.Status(target)
			_, named, _ := strings.Cut(fmt.Sprint(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionApplied)), "delete again: ")
			for _, match := range regexp.MustCompile(`/(\w+-new-\d+)`).FindAllStringSubmatch(named, -1) {
				if st.want[match[1]] == "" {
					st.T.Logf("Flux left %s behind", match[1])
					st.Must(client.IgnoreNotFound(st.Client.Delete(st.T.Context(), st.Ref("ConfigMap/"+match[1]))))
					return fmt.Errorf("%s names %s", target, match[1]) // it is not quiet until status has followed
				}
			}
		}
		return differ("the cluster", st.live(), st.want)
	})
}

// waitJournals waits until a restart can replay what each target has missed.
func (s *shop) waitJournals() {
	s.T.Helper()
	for _, name := range s.targets {
		s.WaitJournal(name)
	}
}
