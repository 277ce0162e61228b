package folder_test

import (
	"fmt"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/snapshot"
)

const password = "hunter2"

// under opens the folder anew, as an applier builds it. The path defaults to the folder's own.
func (r *repository) under(context render.Context) *repository {
	if context.Path == "" {
		context.Path = r.config.Path
	}
	var tool object.Tool = argotool.Tool
	if _, isFlux := context.Tool.(flux.Builder); isFlux {
		tool = fluxtool.Tool
	}
	r.config.Context, r.config.Applier = &context, object.Applier{Tool: tool, Namespace: "ops", Name: "shop"}
	r.reopen()
	return r
}

func substituting() render.Context {
	return render.Context{Tool: flux.Builder{}, Substitution: &render.Substitution{
		Variables: map[string]string{"DOMAIN": "example.org", "ENV": "prod", "COUNT": "3", "PASSWORD": password, "PIN": "42"},
		Secret:    map[string]bool{"PASSWORD": true, "PIN": true}, OptOut: "kustomize.toolkit.fluxcd.io/substitute",
	}}
}

// edit goes from one live state to the same with some text replaced.
func (r *repository) edit(state, from, to string) []string {
	before, after := live(r.t, "%s", state), live(r.t, "%s", strings.Replace(state, from, to, 1))
	return problems(r.writeEdit(object.Edit{ID: after.ID, Before: before, After: after}))
}

func (f files) replace(name, from, to string) files {
	return f.with(files{name: strings.Replace(f[name], from, to, 1)})
}

func refuses(t *testing.T, got []string, want string) {
	t.Helper()
	if len(got) != 1 || !strings.HasPrefix(got[0], "refused ") || !strings.Contains(got[0], want) || strings.Contains(got[0], password) {
		t.Errorf("got %q, want one refusal with %q and no secret", got, want)
	}
}

const webTemplate = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-${ENV}
spec:
  replicas: ${COUNT}
  template:
    spec:
      containers:
      - name: web
        image: ${DOMAIN}/web:1.0
        args:
        - --password=${PASSWORD}
        - --pin=${PIN}
        - --zone=${ZONE:=north}
        - --slow
`

func webRendered() string {
	return strings.NewReplacer("${ENV}", "prod", "${COUNT}", "3", "${DOMAIN}", "example.org",
		"${PASSWORD}", password, "${PIN}", "42", "${ZONE:=north}", "north").Replace(webTemplate)
}

func TestKnownVariablesAreNoDivergence(t *testing.T) {
	inBothLayouts(t, files{
		"app/web.yaml": webTemplate,
		"app/a.yaml":   strings.Replace(written("a", "${DOMAIN} $${HOME} $HOME${UNDEFINED}"), "value:", "${ENV}:", 1),
	}, func(t *testing.T, r *repository, before files) {
		r.under(substituting())
		says(t, r.snapshot(live(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {prod: 'example.org ${HOME} $HOME'}}")))
		says(t, r.add(live(t, "%s", webRendered())))
		equal(t, "holds", r.Holds(idOf("Deployment", "web-prod")), true)
		r.expect(before)
	})
}

func TestAnEditKeepsTheTokensThatItLeavesAlone(t *testing.T) {
	for _, test := range []struct{ from, to string }{
		{"--slow", "--fast"},
		{"web:1.0", "web:1.1"},
		{"args:\n", "args:\n        - --first\n"},
		{"--password=", "--secret="},
	} {
		inBothLayouts(t, files{"app/web.yaml": webTemplate}, func(t *testing.T, r *repository, before files) {
			equal(t, "problems", r.under(substituting()).edit(webRendered(), test.from, test.to), nil)
			r.expect(before.replace("app/web.yaml", test.from, test.to))
			if plan := fmt.Sprint(r.plan.Objects); strings.Contains(plan, password) || strings.Contains(plan, "42") {
				t.Errorf("the plan tells a secret: %s", plan)
			}
		})
	}
}

func TestAnEditOfASubstitutedValueIsRefusedAlone(t *testing.T) {
	inBothLayouts(t, files{"app/web.yaml": webTemplate, "app/a.yaml": written("a", "${DOMAIN}")}, func(t *testing.T, r *repository, before files) {
		r.under(substituting())
		refuses(t, r.edit(webRendered(), "replicas: 3", "replicas: 4"),
			"app/web.yaml:6: spec.replicas holds the token ${COUNT}, and the live value is not what Kustomization ops/shop makes of it")
		refuses(t, r.edit(webRendered(), "example.org", "example.org.uk"), "containers[name=web].image holds the token ${DOMAIN}")
		refuses(t, r.edit(webRendered(), password, password+"x"), "args holds the token ${PASSWORD}")
		refuses(t, r.edit(webRendered(), "- name: web", "- name: renamed"), "holds the token")
		refuses(t, r.edit(webRendered(), "metadata:\n", "metadata:\n  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\n"), "holds the token")
		says(t, r.snapshot(configMap(t, "a", "example.com")), "diverged configmap shop/a: app/a.yaml:6: data.value holds the token ${DOMAIN}")
		equal(t, "problems", r.edit(webRendered(), "--slow", "--fast"), nil)
		r.expect(before.replace("app/web.yaml", "--slow", "--fast"))
	})
}

func TestTypedDollarsAreEscapedOnlyWhereFluxSubstitutes(t *testing.T) {
	const (
		typed, escaped = "echo ${HOME} $$ $1 $${A}", "echo $${HOME} $$$$ $1 $$$${A}"
		optOut         = "  annotations:\n    kustomize.toolkit.fluxcd.io/substitute: disabled\n"
	)
	exempt := func(text string) string { return strings.Replace(text, "\ndata:", "\n"+optOut+"data:", 1) }
	manifests := files{"app/a.yaml": written("a", "one"), "app/b.yaml": exempt(written("b", "${DOMAIN}"))}
	for want, context := range map[string]render.Context{escaped: substituting(), typed: {Tool: flux.Builder{}}} {
		inBothLayouts(t, manifests, func(t *testing.T, r *repository, before files) {
			r.under(context)
			says(t, r.set("a", "one", typed))
			equal(t, "problems", r.edit(before["app/b.yaml"], "${DOMAIN}", typed), nil)
			says(t, r.add(configMap(t, "c", typed)))
			r.commit()
			after := r.files()
			equal(t, "a", after["app/a.yaml"], written("a", want))
			equal(t, "b", after["app/b.yaml"], exempt(written("b", typed)))
			equal(t, "c", after["app/shop/configmaps/c.yaml"], created("c", want))
			v := r.snapshot(configMap(t, "a", typed), live(t, "%s", after["app/b.yaml"]), configMap(t, "c", typed))
			equal(t, "a later snapshot", []any{v.Changed, problems(v)}, []any{false, []string(nil)})

			equal(t, "problems", r.edit(after["app/b.yaml"], optOut, ""), nil)
			r.expect(after.with(files{"app/b.yaml": written("b", want)}))
		})
	}
}

func TestAScriptKeepsItsTokensAndItsSpelling(t *testing.T) {
	const script = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  run: |\n    cd %s\n    curl %s\n    exit\n"
	inBothLayouts(t, files{"app/a.yaml": fmt.Sprintf(script, "$$PWD", "${DOMAIN}")}, func(t *testing.T, r *repository, before files) {
		equal(t, "problems", r.under(substituting()).edit(fmt.Sprintf(script, "$PWD", "example.org"), "exit", "ls ${HOME}"), nil)
		r.expect(before.replace("app/a.yaml", "exit", "ls $${HOME}"))
	})
}

func TestGeneratorsAndPatchesAreEscaped(t *testing.T) {
	before := files{
		"base/kustomization.yaml": "resources: [a.yaml]\n",
		"base/a.yaml":             written("a", "one") + "  host: ${DOMAIN}\n",
		"app/kustomization.yaml": "resources: [../base]\ngeneratorOptions: {disableNameSuffixHash: true}\n" +
			"configMapGenerator:\n- name: g\n  files: [run]\n  literals:\n  - value=one\n",
		"app/run": "curl ${DOMAIN}\nexit\n",
	}
	r := open(t, "app", before).under(substituting())
	const g = `{apiVersion: v1, kind: ConfigMap, metadata: {name: g}, data: {value: "one", run: "curl example.org\nexit\n"}}`
	equal(t, "file", r.edit(g, "exit", "ls ${HOME}"), nil)
	equal(t, "literal", r.edit(g, "one", "$$"), nil)
	equal(t, "patch", r.edit(written("a", "one")+"  host: example.org\n", "one", "${HOME}"), nil)
	r.expect(before.replace("app/run", "exit", "ls $${HOME}").
		replace("app/kustomization.yaml", "value=one\n", "value=$$$$\npatches:\n- path: patches/configmap-a.yaml\n").
		with(files{"app/patches/configmap-a.yaml": strings.Replace(written("a", "$${HOME}"), " # mine", "", 1)}))
}

func TestVariablesThatCannotBeReadDiverge(t *testing.T) {
	context := substituting()
	context.Substitution.Partial = true
	const a = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {known: '%s', unknown: '%s', size: small}}\n"
	inBothLayouts(t, files{"app/a.yaml": fmt.Sprintf(a, "${DOMAIN}", "${OTHER:=x}")}, func(t *testing.T, r *repository, before files) {
		state := fmt.Sprintf(a, "example.org", "there")
		says(t, r.under(context).snapshot(live(t, "%s", state)),
			"diverged configmap shop/a: app/a.yaml:1: data.unknown holds the token ${OTHER:=x}, but the live value does not")
		refuses(t, r.edit(state, "there", "elsewhere"), "holds the token ${OTHER:=x}")
		equal(t, "problems", r.edit(state, "small", "large"), nil)
		r.expect(before.replace("app/a.yaml", "small", "large"))
	})
}

func TestASecretVariableIsNeverWritten(t *testing.T) {
	inBothLayouts(t, files{
		"app/web.yaml": webTemplate, "app/a.yaml": written("a", "one"), "app/n.yaml": written("n-${PASSWORD}", "one"),
	}, func(t *testing.T, r *repository, before files) {
		r.under(substituting())
		const reason = "has the value of PASSWORD, which Kustomization ops/shop reads from a Secret"
		for _, test := range []struct{ state, from, to string }{
			{written("a", "one"), "one", "db://me:" + password + "@db"},
			{written("a", "one"), "one", "aHVudGVyMg=="},
			{written("a", "one"), "value", password},
			{webRendered(), "--slow", "--again=" + password},
			{webRendered(), "web-prod", "copy"},
		} {
			e := object.Edit{Before: live(t, "%s", test.state), After: live(t, "%s", strings.Replace(test.state, test.from, test.to, 1))}
			if e.ID = e.After.ID; e.Before.ID != e.ID {
				e.Before = nil
			}
			withholds(t, problems(r.writeEdit(e)), reason)
			refuses(t, problems(r.Write(model.Write{Edit: &e, Cleared: true}, nil)), reason)
		}
		for _, v := range [][]string{problems(r.set("n-"+password, "one", "two")), problems(r.remove("n-" + password))} {
			equal(t, "refused for its name", len(v) == 1 && strings.Contains(v[0], "its name holds the value of PASSWORD"), true)
		}
		r.expect(before)
	})
}

func TestADocumentThatFluxCannotSubstituteIsNotEdited(t *testing.T) {
	inBothLayouts(t, files{"app/a.yaml": written("a", "one") + "  list: ${PASSWORD[@]}\n"}, func(t *testing.T, r *repository, before files) {
		refuses(t, problems(r.under(substituting()).set("a", "one", "two")), "its variables cannot be substituted")
		r.expect(before)
	})
}

func TestANameIsShownWithoutASecretVariable(t *testing.T) {
	context := substituting()
	context.Substitution.Variables["A"], context.Substitution.Secret["A"] = password[:4], true
	id := idOf("ConfigMap", "n-"+password+"-prod")
	equal(t, "the name", context.Conceal(id).Name, "n-${PASSWORD}-prod")

	r := open(t, "app", nil).under(context)
	past := &snapshot.Past{Prunes: true, Inventory: map[object.ID]bool{id: true}}
	says(t, r.Snapshots([]snapshot.Snapshot{snapshotOf("Service")}, false, past)[0],
		"diverged app: the folder is missing, and creating it would have Kustomization ops/shop prune configmap shop/n-${PASSWORD}-prod;")
}
