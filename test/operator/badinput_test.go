package operator_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func TestTheServerRefusesWhatCanNeverWork(t *testing.T) {
	s := shared(t)
	const target = "kind: GitTarget, spec: {gitBranchRef: {name: main}, "
	const valid = target + "path: a, collections: [{resources: [cm]}], "
	const branch = "kind: GitBranch, spec: {url: 'https://example.com/a', "
	for spec, want := range map[string]string{
		target + "path: ../up, collections: [{resources: [cm]}]":     "inside the repository",
		target + "path: a/../../b, collections: [{resources: [cm]}]": "inside the repository",
		target + "path: /etc, collections: [{resources: [cm]}]":      "inside the repository",
		target + "path: a, collections: []":                          "give collections",
		valid + "prune: {mode: Sometimes}":                           "Unsupported value",
		valid + "prune: {maxPercent: 101}":                           "less than or equal to 100",
		valid + "fidelity: {holdTimeout: 0s}":                        "positive duration",
		branch + "interval: soon":                                    "duration",
		branch + "interval: 1d":                                      "duration",
		branch + "commit: {window: -1s}":                             "not negative",
		branch + "retainedBytesLimit: 0":                             "positive quantity",
		branch + "retainedBytesLimit: -1Mi":                          "positive quantity",
		branch + `commit: {committer: {name: "a\nb"}}`:               "one line",
	} {
		err := s.TryCreate("{apiVersion: backflow.dev/v1alpha1, metadata: {name: bad}, %s}}", spec)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got %v, want an error with %q", spec, err, want)
		}
	}
}

func TestAWrongBranchSaysWhyAndHeals(t *testing.T) {
	for name, test := range map[string]struct {
		wrong, right string
		words        []string
	}{
		"local path":     {wrong: "url: /srv/git/shop.git", words: []string{"InvalidSpec", "spec.url"}},
		"missing repo":   {wrong: "url: URL-missing", words: []string{"AccessDenied"}},
		"branch name":    {wrong: "branch: a..b", right: "branch: main", words: []string{"spec.branch"}},
		"missing Secret": {wrong: "secretRef: {name: git}", right: "secretRef: null", words: []string{"git does not exist", "spec.secretRef"}},
		"template": {
			wrong: "commit: {window: 0s, messageTemplate: '{{.Nope}}'}", right: "commit: {messageTemplate: null}",
			words: []string{"messageTemplate", ".Subject"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			s.ConfigMap("a", "one")
			s.CreateBranch("main", "%s", strings.Replace(test.wrong, "URL", s.Repo.URL, 1))
			s.CreateTarget("shop", "")
			s.WaitNotReady(scenario.Branch, test.words...)
			s.WaitCondition(scenario.Branch, v1alpha1.ConditionStalled, metav1.ConditionTrue)
			s.WaitNotReady(scenario.Target, test.words[len(test.words)-1])

			s.SetValue("a", "two")
			s.Patch(scenario.Branch, "spec: {url: %q, %s}", s.Repo.URL, test.right)
			s.WaitReady(scenario.Branch)
			s.WaitReady(scenario.Target)
			s.WaitValue("a", "two")
		})
	}
}

func TestAWrongTargetSaysWhyHarmsNoOtherAndHeals(t *testing.T) {
	for name, test := range map[string]struct {
		wrong string
		words []string
	}{
		"resource":       {"collections: [{resources: [configmapz]}]", []string{"InvalidResource", "configmapz", "kubectl api-resources"}},
		"Secrets":        {"collections: [{resources: [secrets]}]", []string{"NotGranted", "create KubeProvider local", "[{from: All}]", "spec.allowSecrets"}},
		"cluster-scoped": {"collections: [{resources: [nodes]}]", []string{"nodes is cluster-scoped"}},
		"not watchable":  {"collections: [{resources: [bindings]}]", []string{"cannot be listed"}},
		"selector":       {"collections: [{resources: [cm], labelSelector: {matchExpressions: [{key: a, operator: Near}]}}]", []string{"labelSelector"}},
		"branch":         {"gitBranchRef: {name: mian}", []string{"GitBranchNotFound", "mian"}},
		"path in .git":   {"path: .git/hooks", []string{"spec.path"}},
		"path on a file": {"path: README.md/shop", []string{"InvalidFolder", "README.md", "spec.path"}},
		"overlap":        {"path: ./Other/sub/", []string{"PathConflict", "/other"}},
		"placement":      {"placement: {default: '../{name}.yaml'}", []string{"spec.placement.default"}},
		"ignore":         {"ignore: {fields: ['spec[']}", []string{"spec.ignore"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			s.Commit(map[string]string{"README.md": "Hello\n"})
			s.ConfigMap("a", "one")
			s.Create("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: hunter2}}")
			s.CreateBranch("main", "")
			s.CreateTarget("other", "{path: other, placement: {default: '{name}.yaml'}}")
			s.CreateTarget("shop", "%s", test.wrong)
			s.WaitNotReady(scenario.Target, test.words...)
			s.WaitCondition(scenario.Target, v1alpha1.ConditionStalled, metav1.ConditionTrue)

			s.SetValue("a", "two")
			s.WaitFile("other/a.yaml", "two")
			equal(t, "number of files", len(s.Files()), 2)

			s.Patch(scenario.Target, "spec: {gitBranchRef: {name: main}, path: apps/shop, collections: [{resources: [cm]}], placement: null, ignore: null}")
			s.WaitReady(scenario.Target)
			s.WaitValue("a", "two")
		})
	}
}

func TestARefusingHookIsQuotedAndLosesNothing(t *testing.T) {
	s := shared(t)
	s.ConfigMap("a", "one")
	s.Mirror("", "")
	s.Must(s.Repo.SetHook("pre-receive", "echo 'the shop is closed' >&2; exit 1"))
	s.SetValue("a", "two")
	s.WaitNotReady(scenario.Branch, "PushFailed", "the shop is closed", "pull request")
	s.WaitNotReady(scenario.Target, "the shop is closed")
	s.WaitEvent("PushFailed", "the shop is closed")

	s.Must(s.Repo.SetHook("pre-receive", ""))
	s.WaitValue("a", "two")
	s.WaitReady(scenario.Branch)
	equal(t, "the last commit", s.Subjects("main~"), []string{"Set value of configmap " + s.Namespace + "/a to two"})
}

func TestARepointedBranchTakesItsEditsAlong(t *testing.T) {
	s := shared(t)
	s.ConfigMap("kept", "one")
	s.ConfigMap("doomed", "one")
	s.Mirror("", "")
	old := s.Head()
	s.RunGit("branch", "next", "main")

	restore := s.FailGit()
	s.Delete("ConfigMap/doomed")
	s.WaitNotReady(scenario.Branch)
	s.Patch(scenario.Branch, "spec: {branch: next}")
	s.WaitNotReady(scenario.Branch)
	restore()
	s.WaitReady(scenario.Branch)
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool {
		return st.LastCommit == s.RunGit("rev-parse", "next") && st.LastCommit != old
	})
	equal(t, "files of the new branch", s.RunGit("ls-tree", "-r", "--name-only", "next"), s.Path("configmaps", "kept"))
	equal(t, "the old branch", s.Head(), old)
}
