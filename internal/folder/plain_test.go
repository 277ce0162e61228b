package folder_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/workspace"
)

func live(t tester, format string, args ...any) *object.Object {
	t.Helper()
	fields := parse(t, fmt.Sprintf(format, args...))
	place(fields)
	return decode(t, fields)
}

func configMap(t tester, name, value string) *object.Object {
	return live(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {value: %q}}", name, value)
}

// written is a ConfigMap as a person writes it, and created as Backflow does.
func written(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %s # mine\n", name, value)
}

func created(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: shop\ndata:\n  value: %s\n", name, value)
}

func (r *repository) set(name, from, to string) model.Verdict {
	return r.writeEdit(object.Edit{ID: idOf("ConfigMap", name), Before: configMap(r.t, name, from), After: configMap(r.t, name, to)})
}

func (r *repository) add(o *object.Object) model.Verdict {
	return r.writeEdit(object.Edit{ID: o.ID, After: o})
}

func (r *repository) remove(name string) model.Verdict {
	return r.writeEdit(object.Edit{ID: idOf("ConfigMap", name)})
}

func snapshotOf(kind string, objects ...*object.Object) snapshot.Snapshot {
	scope := folder.Scope{Type: types[kind], Namespace: idOf(kind, "").Namespace, Selectors: []object.Selector{{}}}
	return snapshot.Snapshot{Scope: scope, Contents: model.Contents{Objects: objects}}
}

func (r *repository) snapshot(objects ...*object.Object) model.Verdict {
	return r.Snapshots([]snapshot.Snapshot{snapshotOf("ConfigMap", objects...)}, false, nil)[0]
}

func TestDocumentsAreFoundByIdentity(t *testing.T) {
	item := func(name, value string) string {
		return fmt.Sprintf("- {apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s}}\n", name, value)
	}
	const list = "apiVersion: v1\nkind: List\nitems:\n"
	before := files{
		"app/many.yaml":     "# header\n---\n" + written("a", "one") + "---\n" + written("b", "one") + "---\n" + written("c", "one"),
		"app/deep/list.yml": list + item("d", "one") + item("e", "one") + item("f", "one"),
		"app/g.json":        `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "g", "namespace": "shop"}, "data": {"value": "one"}}`,
		"app/far.yaml":      strings.Replace(created("b", "one"), "shop", "far", 1),
		"other/b.yaml":      written("b", "one"),
	}
	r := open(t, "app", before)
	for _, v := range []model.Verdict{r.remove("a"), r.set("c", "one", "two"), r.remove("d"), r.set("f", "one", "two"), r.set("g", "one", "two")} {
		equal(t, "verdict", v, model.Verdict{Changed: true})
	}
	after := before.with(files{
		"app/many.yaml":     "# header\n---\n" + written("b", "one") + "---\n" + written("c", "two"),
		"app/deep/list.yml": list + item("e", "one") + item("f", "two"),
		"app/g.json":        strings.Replace(before["app/g.json"], "one", "two", 1),
	})
	r.expect(after)
	says(t, r.Remove([]object.ID{idOf("ConfigMap", "f"), idOf("ConfigMap", "e"), idOf("ConfigMap", "e"), idOf("ConfigMap", "none")}))
	r.expect(after.with(nil, "app/deep/list.yml"))
}

func TestAnObjectDefinedTwiceIsRefused(t *testing.T) {
	before := files{"app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one") + "---\n" + created("a", "one")}
	r := open(t, "app", before)
	const refusal = "refused configmap shop/a: app/b.yaml:8: it is also defined in app/a.yaml"
	says(t, r.set("a", "one", "two"), refusal)
	says(t, r.remove("a"), refusal)
	equal(t, "absent", r.snapshot(configMap(t, "b", "two")).Absent, nil)
	r.expect(before.with(files{"app/b.yaml": written("b", "two") + "---\n" + created("a", "one")}))
}

func TestTheNamespaceOfAClusterScopedDocumentIsDisregarded(t *testing.T) {
	const role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: read, namespace: shop, labels: {tier: %s}}\n"
	r := open(t, "app", files{"app/role.yaml": fmt.Sprintf(role, "one")})
	equal(t, "verdicts", r.Snapshots([]snapshot.Snapshot{snapshotOf("ClusterRole", live(t, role, "two"))}, false, nil), []model.Verdict{{Changed: true, Documents: 1}})
	r.expect(files{"app/role.yaml": fmt.Sprintf(role, "two")})
}

func TestPlacement(t *testing.T) {
	before := files{"app/all.yaml": written("a", "one"), "app/values.yaml": "replicas: 2\n", "app/Case.yaml": "x: 1\n"}
	for template, want := range map[string]files{
		"":                           {"app/shop/configmaps/b.yaml": created("b", "one")},
		"{group}/{kind}-{name}.yaml": {"app/core/configmap-b.yaml": created("b", "one")},
		"all.yaml":                   {"app/all.yaml": written("a", "one") + "---\n" + created("b", "one")},
		"values.yaml":                nil,
		"all.yaml/{name}.yaml":       nil,
	} {
		t.Run(template, func(t *testing.T) {
			r := open(t, "app", before)
			r.config.Placement.Default = template
			equal(t, "reconfigured", r.Reconfigure(r.config), true)
			equal(t, "refused", len(r.add(configMap(t, "b", "one")).Refused) > 0, want == nil)
			r.expect(before.with(want))
		})
	}
	for _, template := range []string{"{title}.yaml", "../{name}.yaml", "/{name}.yaml", "{name}.txt", "a:b/{name}.yaml", ".git/{name}.yaml"} {
		if source.CheckTemplate(template) == nil {
			t.Errorf("the template %q is accepted", template)
		}
	}
}

func TestFileNamesArePortableDistinctAndStable(t *testing.T) {
	long := strings.Repeat("n", 252)
	var objects []*object.Object
	for _, name := range []string{"team:read", "team_read", "Team:Read", "..a", "a."} {
		objects = append(objects, live(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %q}}", name))
	}
	for _, name := range []string{"nul", "com1.x", "kustomization", long + "a", long + "b", "taken"} {
		objects = append(objects, configMap(t, name, "one"))
	}
	var results []files
	for range 2 {
		r := open(t, "app", files{"app/shop/configmaps/Taken.yaml": "x: 1\n"})
		for _, o := range objects {
			says(t, r.add(o))
		}
		r.commit()
		results = append(results, r.files())
		slices.Reverse(objects)
	}
	equal(t, "files in another order", results[1], results[0])
	unportable := regexp.MustCompile(`[:*?"<>|\\]|/(nul|com1|kustomization)\.|\./|[^/]{120}`)
	folded := map[string]bool{}
	for name := range results[0] {
		if folded[strings.ToLower(name)] = true; unportable.MatchString(name) {
			t.Errorf("%s is not portable", name)
		}
	}
	equal(t, "paths, ignoring case", len(folded), len(objects)+1)
}

func TestTheFolderOutlivesItsLastObject(t *testing.T) {
	for name, c := range map[string]struct{ others, added files }{
		"alone":             {added: files{"app/.gitkeep": ""}},
		"with a README":     {others: files{"app/README.md": "Shop\n", "app/.sops.yaml": "creation_rules: []\n", "app/.gitattributes": "* text\n"}},
		"with hidden files": {others: files{"app/.gitattributes": "* text\n"}, added: files{"app/.gitkeep": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, "app", c.others.with(files{"app/sub/a.yaml": written("a", "one")}))
			says(t, r.Remove(r.snapshot().Absent))
			r.expect(c.others.with(c.added))
		})
	}
}

func TestValuesWithMetadataAreNoManifest(t *testing.T) {
	before := files{"app/values.yaml": "metadata: {name: web}\n"}
	r := open(t, "app", before)
	says(t, r.add(configMap(t, "web", "one")))
	r.expect(before.with(files{"app/shop/configmaps/web.yaml": created("web", "one")}))
}

func TestFilesThatCannotBeReadStopNothingElse(t *testing.T) {
	before := files{
		"app/README.md":   written("readme", "one"),
		"app/values.yaml": "name: good\nreplicas: [1\n---\nkind: x\n",
		"app/chart.yaml":  "- just\n- a list\n",
		"app/broken.yaml": written("good", "one") + "---\n" + written("broken", "[one"),
		"app/half.yaml":   "kind: ConfigMap\nmetadata:\n  name: half\n",
		"app/latin.yaml":  written("latin", "caf\xe9"),
		"app/huge.yaml":   written("huge", "one") + "#" + strings.Repeat("x", workspace.MaxFileSize),
		"app/link.yaml":   linkTo + "../outside.yaml",
		"outside.yaml":    written("linked", "one"),

		"app/shop/configmaps/blocked.yaml": linkTo + "../../../outside.yaml",
	}
	r := open(t, "app", before)
	var objects []*object.Object
	for _, name := range []string{"blocked", "broken", "good", "half", "huge", "latin", "linked", "readme"} {
		objects = append(objects, configMap(t, name, "two"))
	}
	says(t, r.snapshot(objects...),
		"refused configmap shop/blocked: app/shop/configmaps/blocked.yaml: a symbolic link is in the way",
		"refused configmap shop/broken: app/broken.yaml:",
		"refused configmap shop/half: app/half.yaml:1: the document needs apiVersion",
		"refused configmap shop/huge: app/huge.yaml: the file is larger than 16 MiB",
		"refused configmap shop/latin: app/latin.yaml:")
	says(t, r.remove("broken"), "refused configmap shop/broken: app/broken.yaml:")
	r.commit()
	if after := before.with(files{
		"app/broken.yaml":                 written("good", "two") + "---\n" + written("broken", "[one"),
		"app/shop/configmaps/linked.yaml": created("linked", "two"),
		"app/shop/configmaps/readme.yaml": created("readme", "two"),
	}); !maps.Equal(r.files(), after) {
		t.Errorf("the files differ:\n%s", after.diff(t, r.files()))
	}
}

func TestALinkInPlaceOfTheFolderStallsItUntilItGoes(t *testing.T) {
	r := open(t, "apps/shop", files{"apps": linkTo + "real", "real/shop/a.yaml": written("a", "one")})
	says(t, r.add(configMap(t, "a", "two")), "diverged apps: a symbolic link is where the target needs a folder")
	equal(t, "update", r.push(nil, "apps"), folder.Update{Touched: true})
	says(t, r.add(configMap(t, "a", "two")))
	r.expect(files{"apps/shop/shop/configmaps/a.yaml": created("a", "two"), "real/shop/a.yaml": written("a", "one")})
}

func TestEncodingsAndSpacingGiveTheSameResult(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			check(t, err)
			return encoded
		}
	}
	for name, variant := range map[string]func(string) string{
		"clean":            func(s string) string { return s },
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"byte-order mark":  func(s string) string { return "\ufeff" + s },
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"wide":             strings.NewReplacer("\n  ", "\n      ", ": ", ":   ").Replace,
		"trailing spaces":  strings.NewReplacer("\n", "  \n").Replace,
		"markers":          func(s string) string { return "---\n" + s + "...\n" },
	} {
		t.Run(name, func(t *testing.T) {
			before := files{"app/a.YAML": variant(written("a", "one") + "---\n" + written("b", "one"))}
			r := open(t, "app", before)
			equal(t, "adoption", r.snapshot(configMap(t, "a", "one"), configMap(t, "b", "one")), model.Verdict{Documents: 2})
			r.expect(before)
			says(t, r.set("b", "one", "two"))
			r.expect(files{"app/a.YAML": variant(written("a", "one") + "---\n" + written("b", "two"))})
		})
	}
}
