package folder_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/sops/sopstest"
)

const (
	// Every value starts with the marker, whose length keeps its base64 whole.
	marker     = "hunter2xy"
	secretFile = "app/shop/secrets/db.yaml"
)

// db is a Secret with further metadata, and values such as "a=1" for a: hunter2xy1.
func db(t tester, metadata string, values ...string) *object.Object {
	var data []string
	for _, pair := range values {
		key, value, _ := strings.Cut(pair, "=")
		data = append(data, key+": "+base64.StdEncoding.EncodeToString([]byte(marker+value)))
	}
	if !strings.HasPrefix(metadata, "name:") {
		metadata = "name: db, " + metadata
	}
	return live(t, "{apiVersion: v1, kind: Secret, type: Opaque, metadata: {%s}, data: {%s}}", metadata, strings.Join(data, ", "))
}

// vault is a repository that may hold Secrets.
type vault struct {
	*applied
	key sopstest.Key
}

func openVault(t *testing.T, r *repository) *vault {
	v := &vault{applied: &applied{repository: r, past: snapshot.Past{Current: true, Complete: true}}, key: sopstest.NewKey(t)}
	r.config.Secrets = &sops.Keys{Recipients: sops.Recipients{v.key.Public()}, Hash: sops.NewHashKey()}
	r.reopen()
	return v
}

func inBothVaults(t *testing.T, test func(t *testing.T, v *vault)) {
	inBothLayouts(t, files{"app/a.yaml": written("a", "one")}, func(t *testing.T, r *repository, _ files) { test(t, openVault(t, r)) })
}

// land commits, looks for the marker in all that comes of it, and returns the message.
func (v *vault) land(verdict model.Verdict, want ...string) string {
	v.t.Helper()
	says(v.t, verdict, want...)
	before := v.files()
	v.commit()
	text, err := message.Write(message.Commit{Cause: message.Edit, Objects: v.plan.Objects}, nil)
	check(v.t, err)
	told := fmt.Sprintf("%+v %+v %s", verdict, v.plan.Objects, text)
	for _, file := range v.plan.Files {
		told += string(file.Content)
	}
	if strings.Contains(told, marker) || strings.Contains(told, base64.StdEncoding.EncodeToString([]byte(marker))) {
		v.t.Errorf("a value is in the clear: %s", told)
	}
	if !verdict.Changed {
		equal(v.t, "files", v.files(), before)
	}
	return text
}

func (v *vault) change(before, after *object.Object) model.Verdict {
	return v.Write(model.Write{Edit: &object.Edit{ID: after.ID, Before: before, After: after}}, &v.past)
}

func (v *vault) list(secrets ...*object.Object) model.Verdict {
	return v.Snapshots([]snapshot.Snapshot{snapshotOf("Secret", secrets...)}, false, &v.past)[0]
}

func (v *vault) holds(file string, values ...string) map[string]string {
	v.t.Helper()
	doc, want := v.key.Decrypt(v.files()[file]), map[string]string{}
	for _, pair := range values {
		key, value, _ := strings.Cut(pair, "=")
		want["data."+key] = marker + value
	}
	data := maps.Clone(doc)
	maps.DeleteFunc(data, func(path, _ string) bool { return !strings.HasPrefix(path, "data.") })
	equal(v.t, "values", data, want)
	return doc
}

// unhashed is a file as sops leaves it.
func unhashed(text string) string {
	return regexp.MustCompile(`  backflow_hashes:\n(    .*\n)+`).ReplaceAllString(text, "")
}

func TestASecretIsReplacedWholeAndOnlyWhenItChanges(t *testing.T) {
	inBothVaults(t, func(t *testing.T, v *vault) {
		record := fmt.Sprintf(`annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"a":"%[1]s1"}}', kapp.k14s.io/original: %[1]s1}`, marker)
		first, labelled := db(t, record, "a=1", "b=2"), db(t, "labels: {data: hot, tier: db}", "a=1", "b=2")
		v.land(v.list(first))
		v.holds(secretFile, "a=1", "b=2")
		v.reopen()
		equal(t, "after a restart", v.list(first), model.Verdict{Documents: 1})

		v.land(v.change(first, labelled))
		equal(t, "label", v.holds(secretFile, "a=1", "b=2")["metadata.labels.tier"], "db")
		equal(t, "with an encrypted label", v.list(labelled), model.Verdict{Documents: 1})

		second, third := db(t, "labels: {data: hot, tier: db}", "a=3", "b=2"), db(t, "labels: {data: hot, tier: db}", "a=3", "c=4")
		says(t, v.change(labelled, second))
		text := v.land(v.change(second, third))
		if v.holds(secretFile, "a=3", "c=4"); !strings.Contains(text, "- data.a: changed\n- data.b: removed\n- data.c: added\n") {
			t.Errorf("the message is\n%s", text)
		}

		says(t, v.Remove([]object.ID{first.ID}))
		v.land(v.change(nil, db(t, "", "a=5")))
		v.holds(secretFile, "a=5")
		v.land(v.list(db(t, "", "a=6")))
		v.holds(secretFile, "a=6")
		v.land(v.list(db(t, "")))
		v.holds(secretFile)
		v.land(v.list(db(t, "", "a=7")))
		v.holds(secretFile, "a=7")
		v.land(v.Remove([]object.ID{first.ID}))
		equal(t, "the file", v.files()[secretFile], "")
	})
}

func TestOtherKeysEncryptAgainButNotADocumentWithoutHashes(t *testing.T) {
	inBothVaults(t, func(t *testing.T, v *vault) {
		state := db(t, "", "a=1")
		v.land(v.list(state))
		v.key = sopstest.NewKey(t)
		for _, change := range []func(){
			func() { v.config.Secrets.Recipients = sops.Recipients{v.key.Public()} },
			func() { v.config.Secrets.Hash = sops.NewHashKey() },
		} {
			change()
			v.land(v.list(state))
			equal(t, "objects", len(v.plan.Objects), 1)
			v.holds(secretFile, "a=1")
			equal(t, "the next snapshot", v.list(state), model.Verdict{Documents: 1})
		}

		v.push(files{secretFile: unhashed(v.files()[secretFile])})
		other := db(t, "labels: {x: z}", "a=2", "b=3")
		equal(t, "without hashes", v.list(other), model.Verdict{Documents: 1})
		v.land(v.change(other, db(t, "labels: {x: w}", "a=2", "b=3")))
		v.holds(secretFile, "a=2", "b=3")
	})
}

func TestTheNearestSopsConfigNamesTheRecipients(t *testing.T) {
	inBothVaults(t, func(t *testing.T, v *vault) {
		v.config.Secrets.Recipients = nil
		state := db(t, "", "a=1")
		verdict := v.list(state)
		v.land(verdict, "refused secret shop/db: there is nobody to encrypt it for")
		equal(t, "lack", verdict.Refused[0].Lacks, model.LacksKeys)

		equal(t, "touched", v.push(files{".sops.yaml": "creation_rules: [{age: age1wrong}]"}).Touched, true)
		v.land(v.list(state), "refused secret shop/db: .sops.yaml: creation rule 1: recipient 1 is not an age public key")
		v.push(files{"app/.sops.yaml": "creation_rules: [{path_regex: ^shop/, unencrypted_regex: ., age: " + v.key.Public() + "}]"})
		v.land(v.list(state))
		v.holds(secretFile, "a=1")
	})
}

func TestMetadataThatTellsAValueIsRefused(t *testing.T) {
	v := openVault(t, open(t, "app", files{}))
	for _, pair := range []string{
		"note: 'the password is " + marker + "1'", "note: " + base64.StdEncoding.EncodeToString([]byte(marker+"1")), marker + "1: x",
		fmt.Sprintf("checksum: x%x", sha256.Sum256([]byte(marker+"1"))), "banzaicloud.com/last-applied: UEsDBBQ", `copy: '{"data":{"a":"b2xk"}}'`,
	} {
		v.land(v.change(nil, db(t, "annotations: {"+pair+"}", "a=1")), "refused secret shop/db: metadata.annotations")
	}
	v.land(v.change(nil, db(t, "", "a=1")))
	v.land(v.change(db(t, "", "a=1"), db(t, "labels: {was: "+marker+"1}", "a=2")), "refused secret shop/db: "+secretFile+":1: metadata.labels.was may give away")
}

func TestAWordInASecretMayAlsoDescribeIt(t *testing.T) {
	v := openVault(t, open(t, "app", files{}))
	for i, c := range []struct {
		key, value, metadata string
		refused              bool
	}{
		{"password", "postgres", "labels: {app: postgres, app.kubernetes.io/name: postgresql, helm.sh/chart: postgres-1.2.3}", false},
		{"password", "postgres", "annotations: {meta.helm.sh/release-name: postgres, postgres-operator.example.com/reload: 'true'}", false},
		{"password", "postgres", "annotations: {vault.hashicorp.com/role: shop, example.com/hash-algorithm: bcrypt}", false},
		{"password", "postgres", "annotations: {version: e8a48653851e28c69d0506508fb27fc5}", true},
		{"POSTGRES_USER", "grafana", "labels: {grafana_datasource: '1', for: grafana}", false},
		{"database", "shop-orders-archive", "labels: {app: shop-orders-archive}", false},
		{"password", "correct-horse-battery", "annotations: {example.com/backup-name: correct-horse-battery}", true},
		{"token", "averysecretvalue", "labels: {owner: averysecretvalue}", true},
		{"password", "postgres", "labels: {password: postgres}", true},
		{"password", "postgres", "labels: {postgres: x}", true},
		{"password", "postgres", "labels: {app: cG9zdGdyZXM}", true},
		{"password", "postgres", "annotations: {name: 'password=postgres'}", true},
		{"username", "postgres", "annotations: {note: 'log in as postgres'}", true},
		{"username", "postgres", "annotations: {example.com/last-applied: postgres}", true},
		{"username", "x7Kq92mZ", "labels: {app: x7Kq92mZ}", true},
	} {
		const manifest = "{apiVersion: v1, kind: Secret, metadata: {name: s%d, %s}, data: {%s: %s}}"
		got := problems(v.change(nil, live(t, manifest, i, c.metadata, c.key, base64.StdEncoding.EncodeToString([]byte(c.value)))))
		if refused := len(got) == 1 && strings.Contains(got[0], "may give away"); refused != c.refused || !refused && got != nil {
			t.Errorf("%s=%s with %s gave %q", c.key, c.value, c.metadata, got)
		}
	}
}

func TestASecretHasItsFileToItself(t *testing.T) {
	inBothVaults(t, func(t *testing.T, v *vault) {
		v.config.Placement.Default = "all.yaml"
		v.reopen()
		const file = "app/all-secret-db.yaml"
		state, next := db(t, "", "a=1"), db(t, "", "a=2")
		v.land(v.change(nil, state))
		v.land(v.add(configMap(t, "b", "two")))
		v.holds(file, "a=1")

		text := v.files()[file]
		v.push(files{file: text + "---\n" + strings.Replace(text, "name: db", "name: twin", 1)})
		const shared = "refused secret shop/db: " + file + ":1: sops encrypted it together with other documents"
		v.land(v.change(state, next), shared)
		v.land(v.Remove([]object.ID{state.ID}), shared)

		v.push(files{file: written("c", "three") + "---\n" + text})
		v.land(v.change(state, next))
		rest, kept := strings.CutPrefix(v.files()[file], written("c", "three")+"---\n")
		equal(t, "the other document", kept, true)
		equal(t, "the value", v.key.Decrypt(rest)["data.a"], marker+"2")
	})
}

func TestWhatCannotBeReplacedExactlyIsRefused(t *testing.T) {
	source := openVault(t, open(t, "app", files{}))
	source.land(source.change(nil, db(t, "", "a=1")))
	encrypted := source.files()[secretFile]
	listed := func(more string) files {
		return files{"app/db.yaml": encrypted, "app/a.yaml": written("a", "one"), "app/kustomization.yaml": "resources: [db.yaml, a.yaml]\n" + more}
	}
	for want, content := range map[string]files{
		"app/db.yaml:1: its values are not in a SOPS document": {"app/db.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: old}}"},
		"app/kustomization.yaml:1: its values are not in a":    {"app/kustomization.yaml": "secretGenerator: [{name: db, literals: [a=old], options: {disableNameSuffixHash: true}}]"},
		"base/db.yaml:1: its document is shared": {
			"base/db.yaml": encrypted, "base/kustomization.yaml": "resources: [db.yaml]", "app/kustomization.yaml": "resources: [../base]",
		},
		"app/kustomization.yaml: a patch or a replacement of": listed(`patches: [{target: {kind: Secret}, patch: '[{"op": "add", "path": "/data/a", "value": "b2xk"}]'}]`),
		"app/kustomization.yaml: a patch or a replacement":    listed("replacements: [{source: {kind: Secret, fieldPath: data.a}, targets: [{select: {name: a}, fieldPaths: [data.value]}]}]"),
		"app/db.yaml:1: its document is also encrypted for":   {"app/db.yaml": encrypted + "  pgp: [{fp: F00}]\n"},
		"app/db.yaml:1: its document has more encrypted":      {"app/db.yaml": "type: ENC[AES256_GCM,data:x]\n" + encrypted},
	} {
		v := openVault(t, open(t, "app", content))
		v.land(v.change(db(t, "", "a=1"), db(t, "", "a=2")), "refused secret shop/db: "+want)
	}
}

func TestAnOverlayNamesAndLabelsASecret(t *testing.T) {
	v := openVault(t, open(t, "app", files{"app/kustomization.yaml": "namespace: shop\nnamePrefix: prod-\nlabels: [{pairs: {env: prod}}]\nresources: []\n"}))
	const metadata = "name: prod-db, labels: {env: prod}"
	states := []*object.Object{db(t, metadata, "a=1"), db(t, "name: bare", "a=2"), db(t, "name: leaky, labels: {x: "+marker+"3}", "a=3")}
	v.land(v.list(states...), "refused secret shop/leaky: metadata.labels.x")
	equal(t, "the next snapshot", v.list(states[:2]...), model.Verdict{Documents: 2})
	v.land(v.change(states[0], db(t, metadata, "a=4")))
	equal(t, "the document", v.holds(secretFile, "a=4"), map[string]string{"apiVersion": "v1", "kind": "Secret", "metadata.name": "db", "data.a": marker + "4"})
	v.land(v.change(states[1], db(t, "name: bare", "a=5")))
	v.holds("app/shop/secrets/bare.yaml", "a=5")
}

func TestAnApplierMustDecrypt(t *testing.T) {
	for want, context := range map[string]render.Context{
		"Kustomization ops/shop would fail on a SOPS document": {Tool: flux.Builder{}},
		"Application ops/shop cannot decrypt":                  {Tool: argocd.Builder{}},
	} {
		v := openVault(t, open(t, "app", files{"app/a.yaml": written("a", "one")}).under(context))
		v.land(v.change(nil, db(t, "", "a=1")), "refused secret shop/db: "+want)
	}
}

func TestFluxCannotDecryptWithAnSSHKey(t *testing.T) {
	const ssh = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
	v := openVault(t, open(t, "app", files{"app/a.yaml": written("a", "one")}).under(render.Context{Tool: flux.Builder{Decrypts: true}}))
	v.config.Secrets.Recipients = sops.Recipients{ssh}
	v.land(v.change(nil, db(t, "", "a=1")), "refused secret shop/db: every recipient is an SSH key")
	v.config.Secrets.Recipients = sops.Recipients{v.key.Public(), ssh}
	v.land(v.change(nil, db(t, "", "a=1")))
}

func TestASecretUnderFluxNeverUndoesACommit(t *testing.T) {
	inBothVaults(t, func(t *testing.T, v *vault) {
		// The first value is also that of a variable.
		v.under(render.Context{Tool: flux.Builder{Decrypts: true}, Substitution: &render.Substitution{
			Variables: map[string]string{"A": marker + "1"}, Secret: map[string]bool{"A": true},
		}})
		const refused = "refused secret shop/db: " + secretFile + ":1: "
		applied, edited := db(t, "", "a=1", "b=1"), db(t, "", "a=2", "b=1")
		v.land(v.change(nil, applied))
		equal(t, "a snapshot", v.list(applied).Changed, false)

		// Flux puts back the value that an edit has changed in Git.
		v.advance(true, nil)
		v.land(v.change(applied, edited))
		reverted := db(t, "managedFields: [{manager: kustomize-controller, operation: Apply, apiVersion: v1, fieldsV1: {'f:data': {'f:a': {}, 'f:b': {}}}}]", "a=1", "b=1")
		equal(t, "reverted", v.list(reverted), model.Verdict{Documents: 1, Ahead: true, Undone: true})
		v.land(v.change(applied, db(t, "", "a=1", "b=3")), refused+"data.a in Git is not the live value")

		v.advance(false, files{secretFile: unhashed(v.files()[secretFile])})
		next := db(t, "", "a=2", "b=4")
		v.land(v.change(edited, next), refused+"a commit has changed its document and is not applied yet")
		v.past = snapshot.Past{Current: true, Complete: true}
		// An edit from before that apply is laid on what the applier wrote.
		early, _ := v.config.Rules.Edit(edited, next)
		v.land(v.Write(model.Write{Edit: new(early.Onto(db(t, "", "a=7", "b=1"), nil))}, &v.past))
		v.holds(secretFile, "a=7", "b=4")
		v.push(files{secretFile: unhashed(v.files()[secretFile])})
		v.land(v.change(edited, next))
		v.holds(secretFile, "a=2", "b=4")

		v.push(files{secretFile: strings.Replace(unhashed(v.files()[secretFile]), "\ndata:", "\nstringData:", 1)})
		v.land(v.change(applied, edited), refused+"stringData.a may hold the token ${A}")
		v.land(v.change(next, edited))
		v.holds(secretFile, "a=2", "b=1")
	})
}

func TestASecretUnderFluxOutlivesItsHashKey(t *testing.T) {
	inBothVaults(t, func(t *testing.T, v *vault) {
		v.under(render.Context{Tool: flux.Builder{Decrypts: true}})
		v.land(v.change(nil, db(t, "", "a=1", "b=1")))

		// A new cluster is built from the repository.
		v.config.Secrets.Hash = sops.NewHashKey()
		applied := db(t, "managedFields: [{manager: kustomize-controller, operation: Apply, apiVersion: v1, fieldsV1: {'f:data': {'f:a': {}, 'f:b': {}}}}]", "a=1", "b=1")
		verdict := v.list(applied)
		equal(t, "changed or ahead", verdict.Changed || verdict.Ahead, false)
		v.land(v.change(applied, db(t, "", "a=2", "b=1")))
		v.holds(secretFile, "a=2", "b=1")
	})
}

func TestAnUndoneEditYieldsToADocumentWithoutHashes(t *testing.T) {
	inBothVaults(t, func(t *testing.T, v *vault) {
		before, after := db(t, "", "a=1"), db(t, "", "a=2")
		v.land(v.list(before))
		v.advance(false, files{secretFile: unhashed(v.files()[secretFile])})
		v.past = snapshot.Past{Current: true, Complete: true}
		w := model.Write{Edit: &object.Edit{ID: after.ID, Before: before, After: after}, Overwritten: []object.Path{{{Key: "data"}, {Key: "a"}}}}
		verdict := v.Write(w, &v.past)
		equal(t, "conflict", verdict.Conflict && !verdict.Changed, true)

		v.land(v.Write(model.Write{Edit: w.Edit, Approved: true, Theirs: verdict.Theirs}, &v.past))
		v.holds(secretFile, "a=2")
	})
}
