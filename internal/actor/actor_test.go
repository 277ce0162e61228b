package actor_test

import (
	"testing"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// write is two consecutive states of a ConfigMap. One with no entries is its absence.
type write struct{ before, after []entry }

func from(entries ...entry) write         { return write{before: entries} }
func (w write) to(entries ...entry) write { return write{w.before, entries} }

// byUser has the actor of a write under each user name. The empty one is for no webhook.
type byUser map[string]model.Actor

type writeCase struct {
	name string
	write
	want byUser
}

func wantActors(t *testing.T, a object.Applier, cases []writeCase) {
	t.Helper()
	rules, err := object.NewRules(object.Ignore{})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			edit, ok := rules.WithApplier(a).Edit(configMap(t, c.before...), configMap(t, c.after...))
			if !ok {
				t.Fatal("the write is no edit")
			}
			for user, want := range c.want {
				edit.Author.User = user
				if got := actor.Of(a, new(actor.Accounts).Of(nil, edit), edit); got != want {
					t.Errorf("with the user %q: got %s, want %s", user, got, want)
				}
			}
		})
	}
}

const (
	// deployer is an account that the applier impersonates.
	deployer = "system:serviceaccount:shop:deployer"
	pipeline = "system:serviceaccount:ci:runner"
	reloader = "system:serviceaccount:tools:reloader"
)

var (
	both   = values{"color": "red", "size": "s"}
	blue   = values{"color": "blue", "size": "s"}
	noSize = values{"color": "red"}
)

func TestOfUnderEachApplier(t *testing.T) {
	for name, tool := range map[string]struct {
		object.Applier
		account string
		applied func(int, values) entry
	}{
		"Flux":                {flux, fluxAccount, fluxApplied},
		"Argo CD server-side": {argo, argoAccount, argoApplied},
		"Argo CD client-side": {argo, argoAccount, argoPatched},
		"Argo CD replacing":   {argo, argoAccount, argoReplaced},
	} {
		t.Run(name, func(t *testing.T) {
			applied := tool.applied(0, both)
			edited := []entry{applied.without("color"), updated("kubectl-edit", 5, values{"color": "green"})}
			// A person's name with the applier's field manager may be either of them.
			applier := byUser{"": model.Applier, tool.account: model.Applier, deployer: model.Applier, "alice": model.Unknown, "system:admin": model.Unknown}
			person := byUser{"": model.Person, "alice": model.Person, "system:admin": model.Person, pipeline: model.Person}
			wantActors(t, tool.Applier, []writeCase{
				{"the applier creates", from().to(applied), applier},
				{"the applier changes a value", from(applied).to(tool.applied(9, blue)), applier},
				{"the applier changes a value in the second of its last apply", from(applied).to(tool.applied(0, blue)), applier},
				{"the applier removes a key", from(applied).to(tool.applied(9, noSize)), applier},
				{"the applier overwrites an edit", from(edited...).to(tool.applied(9, both)), applier},

				{"kubectl creates", from().to(updated("kubectl-create", 5, both)), person},
				{"kubectl creates a copy with the applier's stamp", from().to(applied.as("kubectl-create")), person},
				{"kubectl changes a value", from(applied).to(edited...), person},
				{"kubectl adds a key", from(applied).to(applied, updated("kubectl-patch", 5, values{"new": "x"})), person},
				{"kubectl annotates", from(applied).to(applied, annotated("kubectl-annotate", 5, "team", "a")), person},
				{
					"a dashboard changes a value", from(applied).to(applied.without("color"), updated("k9s", 5, values{"color": "green"})),
					byUser{"": model.Person, "alice": model.Person},
				},

				{
					"a controller annotates", from(applied).to(applied, annotated("hasher", 5, "example.com/hash", "1f")),
					byUser{"": model.Person, reloader: model.Controller, pipeline: model.Stranger, "alice": model.Person},
				},
				{
					"a controller adds a key", from(applied).to(applied, updated("hasher", 5, values{"hash": "1f"})),
					byUser{reloader: model.Controller, "system:kube-controller-manager": model.Controller},
				},

				{"a deletion", from(applied), byUser{
					"": model.Unknown, tool.account: model.Applier, deployer: model.Stranger, "alice": model.Person, "system:admin": model.Person,
					"system:serviceaccount:kube-system:generic-garbage-collector": model.Controller,
				}},
			})
		})
	}
}

// Nothing records who removed a field, unless their entry's time or manifest moves with it.
func TestOfARemoval(t *testing.T) {
	either := func(account string) byUser {
		return byUser{"": model.Unknown, deployer: model.Stranger, account: model.Applier, "alice": model.Person}
	}
	added := updated("kubectl-patch", 5, values{"new": "x"})
	wantActors(t, flux, []writeCase{
		{"of Flux's key", from(fluxApplied(0, both)).to(fluxApplied(0, noSize)), either(fluxAccount)},
		{"of a person's key", from(fluxApplied(0, both), added).to(fluxApplied(0, both)), byUser{"": model.Person, "alice": model.Person}},
		{
			"by the apply that stamps an object", from(entry{manager: "kustomize-controller", operation: "Apply", data: both}).to(fluxApplied(0, noSize)),
			byUser{"": model.Applier},
		},
	})
	wantActors(t, argo, []writeCase{
		{"of a key that Argo CD applied server-side", from(argoApplied(0, both)).to(argoApplied(0, noSize)), either(argoAccount)},
		{"with Argo CD's recorded manifest", from(argoPatched(0, both)).to(argoPatched(0, noSize)), byUser{"": model.Applier}},
		{"without Argo CD's recorded manifest", from(argoPatched(0, both)).to(argoPatched(0, both).without("size")), byUser{"": model.Person}},
		{"of a person's key where Argo CD replaces", from(argoReplaced(0, both), added).to(argoReplaced(0, both)), either(argoAccount)},
	})
}

func TestOfAnUpgradeByFlux(t *testing.T) {
	installed := func(at int, v values) entry { return fluxApplied(at, v).as("helm-controller") }
	applier := byUser{"": model.Applier, "system:serviceaccount:flux-system:helm-controller": model.Applier, deployer: model.Applier}
	wantActors(t, flux, []writeCase{
		{"an install", from().to(installed(0, both)), applier},
		{"an upgrade", from(installed(0, both)).to(installed(9, blue)), applier},
	})
}

func TestOfKnowsTheToolsOwnAccount(t *testing.T) {
	wantActors(t, flux, []writeCase{{"Flux", from(fluxApplied(0, both)), byUser{
		"system:serviceaccount:gitops:prod-kustomize-controller": model.Applier,
		argoAccount:            model.Controller,
		"kustomize-controller": model.Person,
	}}})
	wantActors(t, argo, []writeCase{{"Argo CD", from(argoPatched(0, both)), byUser{
		"system:serviceaccount:gitops:prod-argocd-application-controller": model.Applier,
		fluxAccount: model.Controller,
	}}})
}

func TestOfTheDeletionOfAHook(t *testing.T) {
	hook := func(applied entry, key, value string) write {
		return from(applied, annotated("kubectl-annotate", 0, key, value))
	}
	wantActors(t, argo, []writeCase{
		{"Argo CD's", hook(argoPatched(0, both), "argocd.argoproj.io/hook", "PreSync"), byUser{"": model.Applier, "alice": model.Applier}},
		{"Helm's", hook(argoPatched(0, both), "helm.sh/hook", "pre-install"), byUser{"": model.Applier}},
	})
	wantActors(t, flux, []writeCase{
		{"Flux runs none", hook(fluxApplied(0, both), "helm.sh/hook", "pre-install"), byUser{"": model.Unknown, "alice": model.Person}},
	})
}

func TestOfWithoutAnApplier(t *testing.T) {
	made, person := updated("kubectl-create", 0, both), byUser{"": model.Person, "alice": model.Person}
	wantActors(t, object.Applier{}, []writeCase{
		{"a creation", from().to(made), person},
		{"a removal", from(made).to(made.without("size")), person},
		{"a deletion", from(made), person},
		{"a prune", from(made), byUser{fluxAccount: model.Controller, deployer: model.Stranger}},
		{"an apply", from(fluxApplied(0, both)).to(fluxApplied(5, blue)), byUser{"": model.Controller, fluxAccount: model.Controller}},
	})
}
