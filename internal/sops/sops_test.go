package sops_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/sops/sopstest"
)

const secret = `{apiVersion: v1, kind: Secret, immutable: true, metadata: {name: db, labels: {data: hot}, finalizers: [a]},
  data: {z: aHVudGVyMg==, a: aHVudGVyMg==, empty: ""}}`

func parse(t *testing.T, text string) (doc object.Fields) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

func replace(t *testing.T, keys sops.Keys, content string) string {
	t.Helper()
	out, err := keys.Replace([]byte(content), 0, parse(t, secret))
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestEveryRecipientDecryptsWhateverTheLayout(t *testing.T) {
	one, two := sopstest.NewKey(t), sopstest.NewKey(t)
	keys := sops.Keys{Recipients: sops.Recipients{one.Public(), two.Public()}, Hash: sops.NewHashKey()}
	want := map[string]string{
		"apiVersion": "v1", "kind": "Secret", "immutable": "True", "metadata.name": "db", "metadata.labels.data": "hot",
		"metadata.finalizers": "a", "data.a": "hunter2", "data.z": "hunter2", "data.empty": "",
	}
	for name, content := range map[string]string{
		"its own order": "# mine\nkind: Secret\ndata:\n  #ENC[AES256_GCM,data:x,type:comment]\n  z: old\n  gone: old\nmetadata: {name: db}\napiVersion: v1\n",
		"CRLF":          "# mine\r\nkind: Secret\r\n",
		"JSON":          "{\n\t\"kind\": \"Secret\"\n}\n",
		"again":         replace(t, keys, "# mine\nkind: Secret\n"),
	} {
		text := replace(t, keys, content)
		for _, key := range []sopstest.Key{one, two} {
			if diff := cmp.Diff(want, key.Decrypt(text)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
		if strings.Contains(text, "aHVudGVyMg") || strings.Contains(text, "#ENC") || name != "JSON" && !strings.HasPrefix(text, "# mine") {
			t.Errorf("%s gives\n%s", name, text)
		}
	}
}

func TestHashesConfirmOnlyTheRightValueUnderTheRightKey(t *testing.T) {
	keys := sops.Keys{Recipients: sops.Recipients{sopstest.NewKey(t).Public()}, Hash: sops.NewHashKey()}
	doc := sops.Document(parse(t, replace(t, keys, "kind: Secret\n")))
	other := parse(t, strings.Replace(secret, "z: aHVudGVyMg==", "z: b3RoZXI=", 1))
	if diff := cmp.Diff(parse(t, secret), doc.Reveal(keys.Hash, other, parse(t, secret))); diff != "" {
		t.Errorf("revealed (-want +got):\n%s", diff)
	}
	if data := doc.Reveal(keys.Hash, other)["data"].(object.Fields); !sops.IsCiphertext(data["z"]) || sops.IsCiphertext(data["a"]) {
		t.Errorf("with z changed, the data is %v", data)
	}
	if data := doc.Reveal(sops.NewHashKey(), parse(t, secret))["data"].(object.Fields); !sops.IsCiphertext(data["a"]) {
		t.Errorf("under another key, the data is %v", data)
	}
	if hashes := doc["sops"].(object.Fields)["backflow_hashes"].(object.Fields); hashes["data:a"] == hashes["data:z"] {
		t.Errorf("equal values have equal hashes: %v", hashes)
	}
	if printed := fmt.Sprintf("%+v %x", keys, keys.Hash); strings.Count(printed, "(hash key)") != 2 {
		t.Errorf("the keys print as %s", printed)
	}
	if _, err := (sops.Keys{Hash: keys.Hash}).Replace([]byte("kind: Secret\n"), 0, parse(t, secret)); err == nil {
		t.Error("a document was written for nobody")
	}
}

func TestRecipientsComeFromTheFirstMatchingRule(t *testing.T) {
	key := sopstest.NewKey(t)
	both := []string{key.Public(), sopstest.NewKey(t).Public()}
	slices.Sort(both)
	const ssh = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
	spell := strings.NewReplacer("$A", both[0], "$B", both[1], "$PRIVATE", key.String()).Replace
	for rules, want := range map[string]string{
		`[{path_regex: ^other/, pgp: F00}, {path_regex: 'db\.yaml$', age: "$B,\n $A,", encrypted_regex: ^x$}, {kms: arn}]`: "[$A $B]",
		"[{age: [$A, $A], pgp: ''}]":                 "[$A]",
		"[{age: " + ssh + "}]":                       "[" + ssh + "]",
		"[{key_groups: [{age: [$B]}]}]":              "[$B]",
		"[{key_groups: [{age: [$A]}, {age: [$B]}]}]": "creation rule 1: it has several key groups",
		"[{key_groups: [{age: [$A], kms: [{}]}]}]":   "it needs kms keys",
		"[{age: $A, pgp: F00}]":                      "it needs pgp keys",
		"[{path_regex: other, age: $A}]":             "no creation rule matches app/db.yaml",
		"[{path_regex: '(', age: $A}]":               "is not a regular expression",
		"[{}]":                                       "it has no age recipient",
		"[{age: [$A, age1wrong]}]":                   "recipient 2 is not an age public key",
		"[{age: $PRIVATE}]":                          "recipient 1 is a private key",
		"[{age: $PRIVATE":                            "correct the file",
	} {
		recipients, err := sops.RecipientsFor([]byte(spell("# keys\n---\ncreation_rules: "+rules)), "app/db.yaml")
		if got := fmt.Sprint(recipients, err); !strings.Contains(got, spell(want)) || strings.Contains(got, key.String()) {
			t.Errorf("%s gives %s, want %s", rules, got, want)
		}
	}
}
