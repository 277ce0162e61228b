package operator_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/test/scenario"
)

// pushProtection is a hook that rejects a push if any of its commits has a certain word.
const pushProtection = `while read -r old new ref; do
  if git log -p "$new" --not --all | grep -q taboo; then echo 'a commit has a forbidden word' >&2; exit 1; fi
done`

func TestARejectedValueThatWasTakenBackIsNeverPushed(t *testing.T) {
	s := shared(t)
	s.ConfigMap("a", "one")
	s.ConfigMap("b", "one")
	s.Mirror("", "")
	s.CreateTarget("robots", "{path: robots, placement: {default: '{name}.yaml'}, collections: [{resources: [sa]}]}")
	s.WaitReady("GitTarget/robots")
	s.Must(s.Repo.SetHook("pre-receive", pushProtection))
	head := s.Head()

	s.SetValue("a", "taboo")
	s.SetValue("a", "one")
	s.SetValue("b", "two")
	s.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}")
	s.WaitValue("b", "two")
	s.WaitFile("robots/robot.yaml")
	s.WaitReady(scenario.Branch)

	s.Must(s.Repo.SetHook("pre-receive", ""))
	s.Reconcile(scenario.Target)
	barrier(s)
	s.WaitPending()
	equal(t, "commits of the object", s.RunGit("log", "--format=%s", head+"..main", "--", s.Path("configmaps", "a")), "")
}

func TestWaitingChangesAreShownAndDecidedAcrossARestart(t *testing.T) {
	s := private(t)
	sh := newShell(s)
	s.Commit(map[string]string{
		"apps/shop/old.yaml": document("old", ""), "apps/shop/stale.yaml": document("stale", ""), "apps/shop/kept.yaml": document("kept", ""),
	})
	s.ConfigMap("a", "one")
	s.RunOperator()
	s.Mirror("", "prune: {mode: Always}")
	sweep := []string{"MassDeletion configmap/kept", "MassDeletion configmap/old", "MassDeletion configmap/stale"}
	deletions := s.WaitPending(sweep...)
	sh.run(1, "backflow status -n NS", "backflow pending")
	sh.run(0, "backflow pending -n NS -o json", `"reason": "MassDeletion"`, deletions[0].ID, deletions[1].ID, deletions[2].ID)

	// Once the host has taken another commit, the rejected one is no longer retried.
	s.Must(s.Repo.SetHook("pre-receive", pushProtection))
	reject := func(round string) string {
		s.SetValue("a", "taboo-"+round)
		s.Patch("ConfigMap/a", "data: {other: %s}", round)
		s.WaitFile(s.Path("configmaps", "a"), "value: one", "other: "+round)
		s.Reconcile(scenario.Target)
		return s.WaitPending(append(sweep, "Rejected configmap/a")...)[3].ID
	}
	outdated, present := reject("first"), reject("second")
	sh.run(0, "backflow pending -n NS", present+" configmap NS/a Rejected", "a commit has a forbidden word")
	sh.run(1, "backflow save -n NS -m Mine", "backflow pending")
	sh.run(1, "backflow approve -n NS 0123456789", "0123456789")
	sh.run(1, "backflow approve -n NS "+outdated, outdated)
	s.WaitEvent("Waiting", present)
	if shown := fmt.Sprint(s.Get(scenario.Target), s.Events(), s.Operator.Logs()); strings.Contains(shown, "taboo") {
		t.Errorf("a waiting change's value is shown:\n%s", shown)
	}

	sh.run(0, "backflow discard -n NS "+present+" "+deletions[0].ID, "Discarded 2")
	s.Must(s.Repo.SetHook("pre-receive", ""))
	head := s.Head()
	s.Reconcile(scenario.Target)
	s.WaitJournal(scenario.Target, `"stage":"Discarded"`)
	s.Operator.Kill()
	s.RunOperator()
	s.Reconcile(scenario.Target)
	equal(t, "the changes after a restart", s.WaitPending(sweep[1:]...), deletions[1:])
	equal(t, "commits since the discard", s.Subjects(head), []string{})

	sh.run(0, "backflow approve -n NS --all", "Approved 2")
	s.WaitGone("apps/shop/old.yaml")
	s.WaitGone("apps/shop/stale.yaml")
	s.WaitPending()
	sh.run(0, "backflow reconcile -n NS")
	sh.run(0, "backflow status -n NS")
	equal(t, "files", paths(s), []string{"apps/shop/kept.yaml", s.Path("configmaps", "a")})
	s.WaitValue("a", "one")
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}

func TestADiscardedNewObjectIsNotCommittedByALaterEdit(t *testing.T) {
	s := shared(t)
	sh := newShell(s)
	s.ConfigMap("a", "one")
	s.Mirror("", "")
	s.Patch(scenario.Branch, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Branch, "Suspended")
	s.ConfigMap("scratch", "private")
	s.WaitPending("Unpushed configmap/scratch")
	sh.run(0, "backflow discard -n NS configmap/scratch", "The cluster is unchanged")
	waitOutcome(s, "ConfigMap/scratch", "Discarded", "still live")
	s.Patch(scenario.Branch, "spec: {suspend: false}")

	s.Patch("ConfigMap/scratch", "metadata: {labels: {team: shop}}")
	id := s.WaitPending("Conflict configmap/scratch")[0].ID
	sh.run(0, "backflow pending -n NS", "was discarded", "all of its fields")
	sh.run(1, "backflow reconcile -n NS", "backflow pending")
	noneInGit(s, "private")

	sh.run(0, "backflow approve -n NS "+id)
	s.WaitFile(s.Path("configmaps", "scratch"), "private", "team: shop")
	s.WaitPending()
}

func TestRemovingADiscardedFieldCommitsNothing(t *testing.T) {
	s := shared(t)
	s.ConfigMap("a", "one")
	s.Mirror("", "")
	s.Patch("ConfigMap/a", "data: {password: hunter2}")
	s.WaitPending("PossibleSecret configmap/a")
	newShell(s).run(0, "backflow discard -n NS configmap/a")
	waitOutcome(s, "ConfigMap/a", "Discarded")
	head := s.Head()

	s.Patch("ConfigMap/a", "data: {password: null}")
	s.SetValue("a", "two")
	s.WaitValue("a", "two")
	s.WaitPending()
	equal(t, "commits", len(s.Subjects(head)), 1)
}

const podWithEnv = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1", env: [{name: A, value: one}, {name: B, value: $(A)/x}]}]}}}}`

func TestALaterEditCarriesNothingOfADiscardedOne(t *testing.T) {
	s := shared(t)
	sh := newShell(s)
	s.Create(podWithEnv)
	s.Mirror("", "collections: [{resources: [deployments.apps]}]")
	file := s.Path("deployments.apps", "web")
	edit := func(container string) {
		s.As("kubectl-edit").StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [{name: web, %s}]}}}", container)
	}
	discard := func(container string) {
		s.Patch(scenario.Branch, "spec: {suspend: true}")
		s.WaitNotReady(scenario.Branch, "Suspended")
		edit(container)
		s.WaitPending("Unpushed deployment/web")
		sh.run(0, "backflow discard -n NS deployment/web")
		s.Patch(scenario.Branch, "spec: {suspend: false}")
	}
	discard("env: [{name: B, $patch: delete}], securityContext: {privileged: true}")

	// The item that is only in Git keeps its place behind the one that it refers to.
	edit("env: [{name: D, value: new}]")
	names := regexp.MustCompile(`name: [ABD]\b`).FindAllString(s.WaitFile(file, "name: D"), -1)
	equal(t, "variables", names, []string{"name: D", "name: A", "name: B"})

	// The structure is only there through the discarded edit, also once its value has been replaced.
	discard("securityContext: {privileged: false}")
	edit("securityContext: {runAsUser: 5}")
	id := s.WaitPending("Conflict deployment/web")[0].ID
	noneInGit(s, "securityContext")
	sh.run(0, "backflow approve -n NS "+id)
	s.WaitFile(file, "privileged: false", "runAsUser: 5")
}

func TestARejectedValueGoesToGitOnlyWithItsCorrection(t *testing.T) {
	s := shared(t)
	s.Create(podWithEnv)
	s.Mirror("", "collections: [{resources: [deployments.apps]}]")
	file := s.Path("deployments.apps", "web")
	edit := func(containers string) {
		s.As("kubectl-edit").StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [%s]}}}", containers)
	}
	s.Must(s.Repo.SetHook("pre-receive", pushProtection))
	edit("{name: side, image: taboo}")
	s.WaitPending("Rejected deployment/web")
	// Once the host has taken another commit, the rejected one is no longer retried.
	edit("{name: web, image: 'web:2'}")
	s.WaitFile(file, "web:2")
	s.WaitReady(scenario.Branch)

	edit("{name: side, workingDir: /srv}")
	s.WaitPending("Rejected deployment/web", "Conflict deployment/web")
	edit("{name: side, image: allowed}")
	s.WaitFile(file, "image: allowed")
	noneInGit(s, "taboo")
}

func TestFrequentEditsOfALargeValueAreNotDropped(t *testing.T) {
	s := shared(t)
	padding := noise(900_000)
	s.ConfigMap("large", padding)
	s.Mirror("commit: {}", "")
	// Kept whole, 38 of these edits would pass the default retainedBytesLimit before their commit closes.
	var mark string
	pace := time.Tick(500 * time.Millisecond)
	for i := range 40 {
		<-pace
		mark = fmt.Sprintf("edit-%d-", i)
		s.SetValue("large", mark+padding)
	}
	s.WaitFile(s.Path("configmaps", "large"), mark)
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}
