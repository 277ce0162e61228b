package sops_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/sops/sopstest"
)

func FuzzRecipientsFor(f *testing.F) {
	key := sopstest.NewKey(f).Public()
	f.Add("creation_rules: [{path_regex: 'a.*', age: '" + key + ",'}]")
	f.Add("creation_rules: [{key_groups: [{age: [" + key + "], pgp: []}]}]")
	f.Fuzz(func(t *testing.T, config string) {
		if recipients, err := sops.RecipientsFor([]byte(config), "a.yaml"); err == nil && reflect.ValueOf(recipients).IsZero() {
			t.Errorf("%q would encrypt for nobody", config)
		}
	})
}

// FuzzReplace checks that no text in a file makes a value come out in the clear.
func FuzzReplace(f *testing.F) {
	const value = "aHVudGVyMnh5aHVudGVyMg"
	keys := sops.Keys{Recipients: sops.Recipients{sopstest.NewKey(f).Public()}, Hash: sops.NewHashKey()}
	f.Add("kind: Secret # note\ndata: &a\n  #ENC[AES256_GCM,data:x]\n  k: v\n---\nb: 1\n")
	f.Add(`{"kind": "Secret", "sops": {"mac": "x"}}`)
	f.Fuzz(func(t *testing.T, content string) {
		out, err := keys.Replace([]byte(content), 0, map[string]any{"kind": "Secret", "data": map[string]any{"k": value}})
		if told := fmt.Sprint(string(out), err); strings.Contains(told, value) && !strings.Contains(content, value) {
			t.Errorf("%q gave %s", content, told)
		}
	})
}
