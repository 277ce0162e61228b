package sops_test

import (
	"reflect"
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
