package folder_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
)

// inBothLayouts runs a test on loose manifests, and on a kustomization that lists them.
func inBothLayouts(t *testing.T, manifests files, test func(t *testing.T, r *repository, before files)) {
	list := "resources:\n"
	for name := range manifests {
		list += "- " + strings.TrimPrefix(name, "app/") + "\n"
	}
	for name, before := range map[string]files{"plain": manifests, "kustomize": manifests.with(files{"app/kustomization.yaml": list})} {
		t.Run(name, func(t *testing.T) { test(t, open(t, "app", before), before) })
	}
}

func TestASubstitutedTokenDiverges(t *testing.T) {
	inBothLayouts(t, files{"app/a.yaml": written("a", "${HOST}"), "app/b.yaml": written("b", "one")}, func(t *testing.T, r *repository, before files) {
		snapshots := []snapshot.Snapshot{snapshotOf("ConfigMap", configMap(t, "b", "two")), snapshotOf("ConfigMap", configMap(t, "a", "hunter2"))}
		const divergence = "configmap shop/a: app/a.yaml:6: data.value holds the token ${HOST}, but the live value does not; " +
			"write the value out in Git, or add the field to spec.ignore.fields"
		equal(t, "problems", problems(r.Snapshots(snapshots, false, nil)[1]), []string{"diverged " + divergence})
		r.expect(before)

		says(t, r.Snapshots(snapshots, true, nil)[1], "diverged "+divergence)
		says(t, r.set("a", "hunter2", "other"), "refused "+divergence)
		r.expect(before.with(files{"app/b.yaml": written("b", "two")}))
	})
}

func TestEditsBesideAndOfLiteralTokensLand(t *testing.T) {
	const a = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {host: '%s', size: %s}}\n"
	manifests := files{"app/a.yaml": fmt.Sprintf(a, "${HOST}", "small"), "app/b.yaml": written("b", "echo ${HOME}")}
	inBothLayouts(t, manifests, func(t *testing.T, r *repository, before files) {
		equal(t, "changed", r.snapshot(configMap(t, "b", "echo ${HOME}")).Changed, false)
		says(t, r.set("b", "echo ${HOME}", "ls"))
		says(t, r.writeEdit(object.Edit{Before: live(t, a, "example.org", "small"), After: live(t, a, "example.org", "large")}))
		r.expect(before.with(files{"app/a.yaml": fmt.Sprintf(a, "${HOST}", "large"), "app/b.yaml": written("b", "ls")}))
	})
}

func TestTokensInNamesAndKeysDiverge(t *testing.T) {
	inBothLayouts(t, files{
		"app/a.yaml": written("a-${ENV}", "one"),
		"app/b.yaml": strings.Replace(created("b", "one"), "shop", "${NS}", 1),
		"app/c.yaml": strings.Replace(written("c", "one"), "value:", "${KEY}:", 1),
	}, func(t *testing.T, r *repository, before files) {
		v := r.snapshot(configMap(t, "a-prod", "one"), configMap(t, "b", "one"), configMap(t, "c", "one"))
		says(t, v, "diverged configmap shop/a-prod: app/a.yaml:1: metadata.name holds the token ${ENV}",
			"diverged configmap shop/b: app/b.yaml:1: metadata.namespace holds the token ${NS}",
			`diverged configmap shop/c: app/c.yaml:6: data["${KEY}"] holds the token ${KEY}`)
		equal(t, "absent", v.Absent, nil)
		r.expect(before)
	})
}

func TestASnapshotCountsItsScopeAndRemovesNothing(t *testing.T) {
	const doc = "---\n{apiVersion: v1, kind: %s, metadata: {name: %s, labels: {tier: %s}%s}}\n"
	inBothLayouts(t, files{"app/all.yaml": fmt.Sprintf(strings.Repeat(doc, 7),
		"ConfigMap", "there", "web", "", "ConfigMap", "gone", "web", "", "ConfigMap", "left", "web", "",
		"ConfigMap", "unselected", "db", "", "ConfigMap", "far", "web", ", namespace: far", "Service", "kind", "web", "",
		"ConfigMap", "ignored", "web", `, annotations: {backflow.dev/ignore: "true"}`),
	}, func(t *testing.T, r *repository, before files) {
		listed := snapshotOf("ConfigMap", live(t, doc, "ConfigMap", "there", "web", ""))
		listed.Scope.Selectors = []object.Selector{{Labels: labels.SelectorFromSet(labels.Set{"tier": "web"})}}
		listed.Contents.Unmirrored = []object.ID{idOf("ConfigMap", "left")}
		equal(t, "verdicts", r.Snapshots([]snapshot.Snapshot{listed}, false, nil), []model.Verdict{{Documents: 2, Absent: []object.ID{idOf("ConfigMap", "gone")}, Unproven: configMaps("left")}})
		r.expect(before)
	})
}

func TestAnObjectInTwoSnapshotsIsWrittenOnce(t *testing.T) {
	r := open(t, "app", nil)
	listed := snapshotOf("ConfigMap", configMap(t, "a", "one"))
	r.Snapshots([]snapshot.Snapshot{listed, listed}, false, nil)
	r.expect(files{"app/shop/configmaps/a.yaml": created("a", "one")})
}

func TestManagedObjectsGetNoDocumentButKeepTheirs(t *testing.T) {
	const managed = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {value: two}}"
	const flux = "labels: {kustomize.toolkit.fluxcd.io/name: shop}"
	inBothLayouts(t, files{"app/a.yaml": written("a", "one")}, func(t *testing.T, r *repository, before files) {
		says(t, r.snapshot(live(t, managed, "a", flux), live(t, managed, "b", flux), live(t, managed, "c", "annotations: {meta.helm.sh/release-name: shop}")))
		r.expect(before.with(files{"app/a.yaml": written("a", "two")}))
	})
}

func TestEncryptedDocumentsAndSecretsAreNeverWritten(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {key: %s}}\n"
	inBothLayouts(t, files{
		"app/a.yaml": written("a", "ENC[AES256_GCM,data:abc]") + "sops: {mac: 'ENC[abc]'}\n",
		"app/s.yaml": fmt.Sprintf(secret, "s", "b2xk"),
	}, func(t *testing.T, r *repository, before files) {
		says(t, r.set("a", "one", "two"), "refused configmap shop/a: app/a.yaml:1: the document is encrypted with SOPS")
		says(t, r.add(live(t, secret, "s", "bmV3")), "refused secret shop/s: app/s.yaml:1: a Secret's values are never written in the clear")
		says(t, r.add(live(t, secret, "new", "bmV3")), "refused secret shop/new: a Secret's values are never written in the clear")
		r.expect(before)
	})
}

func TestAnEditWinsOverAForeignCommitAndSaysSo(t *testing.T) {
	inBothLayouts(t, files{"app/a.yaml": written("a", "one")}, func(t *testing.T, r *repository, before files) {
		equal(t, "update", r.push(files{"app/a.yaml": written("a", "theirs") + "  more: kept\n"}), folder.Update{Touched: true})
		equal(t, "replaced", r.set("a", "one", "two").Replaced, []string{"configmap shop/a data.value, which was theirs in Git"})
		r.expect(before.with(files{"app/a.yaml": written("a", "two") + "  more: kept\n"}))
		equal(t, "an edit that Git has", r.set("a", "one", "two"), model.Verdict{})
	})
}

func TestChangesThatCancelPlanNothing(t *testing.T) {
	inBothLayouts(t, files{"app/a.yaml": written("a", "one")}, func(t *testing.T, r *repository, before files) {
		for _, v := range []model.Verdict{r.set("a", "one", "two"), r.add(configMap(t, "b", "one")), r.set("a", "two", "one"), r.remove("b")} {
			equal(t, "changed and taken", v.Changed && v.Taken(), true)
		}
		r.expect(before)
		equal(t, "plan", r.plan, folder.Plan{})
	})
}

func TestSyncFollowsDocuments(t *testing.T) {
	r := open(t, "app", files{"app/a.yaml": written("a", "one") + "---\n" + written("b", "one"), "app/c.yaml": written("c", "one")})
	equal(t, "elsewhere", r.push(files{"application/a.yaml": written("a", "one")}), folder.Update{})
	equal(t, "moved, removed and broken", r.push(files{"app/moved.yaml": written("a", "one"), "app/c.yaml": written("c", "[one")}, "app/a.yaml"),
		folder.Update{Touched: true, Removed: []object.ID{idOf("ConfigMap", "b")}})
	r.push(files{"app/c.yaml": written("c", "one")})
	says(t, r.set("a", "one", "two"))
	says(t, r.set("c", "one", "two"))
	r.expect(files{"app/moved.yaml": written("a", "two"), "app/c.yaml": written("c", "two"), "application/a.yaml": written("a", "one")})
}
