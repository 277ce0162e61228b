package object

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Ignore is what a target leaves out, beyond the built-in lists. Every name in
// it may hold the wildcards * and ?.
type Ignore struct {
	// Managers are field manager names, in any letter case.
	Managers []string
	// Fields are dotted paths or JSON pointers, each with an optional
	// "kind-or-resource:" in front.
	Fields []string
	// Objects are name, kind-or-resource/name or kind-or-resource/namespace/name.
	Objects []string
}

// Rules decide which objects and fields are mirrored. They are immutable and
// safe for concurrent use.
type Rules struct {
	managers []glob
	fields   FieldRules
	objects  []objectRule
	// autoscaled may be nil.
	autoscaled func(ID) bool
	applier    Applier
}

type fieldRule struct {
	kind    kindPattern
	when    func(*Object) bool
	pattern pattern
}

type objectRule struct {
	kind            kindPattern
	namespace, name glob
}

// builtinFields are shared by all Rules: they take milliseconds to parse, and 200 KB.
//
//nolint:gochecknoglobals // never changed
var builtinFields = sync.OnceValue(func() FieldRules { return parseNoise(builtinNoise()) })

// FieldRules are parsed entries in the form of Ignore.Fields.
type FieldRules []fieldRule

// Noise returns the rules for a tool's annotations, labels and other fields. It panics at an entry that cannot be read.
func Noise(annotations, labels []string, fields ...string) FieldRules {
	return parseNoise([]noise{{fields: []string{"metadata.annotations"}, keys: annotations}, {fields: []string{"metadata.labels"}, keys: labels}, {fields: fields}})
}

func parseNoise(groups []noise) (rules FieldRules) {
	for _, group := range groups {
		for _, entry := range group.fields {
			rule, err := parseFieldRule(entry)
			if err != nil {
				panic(fmt.Sprintf("built-in rule %q: %v", entry, err))
			}
			if rule.when = group.when; group.keys != nil {
				rule.pattern = append(rule.pattern, patternStep{name: anyOf(group.keys)})
			}
			rules = append(rules, rule)
		}
	}
	return slices.Clip(rules) // so that an append copies them
}

// NewRules adds ignore to the built-in rules. Its error names each entry that
// cannot be read, and the right form.
func NewRules(ignore Ignore) (*Rules, error) {
	r := &Rules{fields: builtinFields()}
	var errs []error
	for _, manager := range ignore.Managers {
		if strings.TrimSpace(manager) == "" {
			errs = append(errs, fmt.Errorf("ignore.managers entry %q is empty; write a field manager's name, such as my-operator or my-*", manager))
		}
		r.managers = append(r.managers, newGlob(strings.ToLower(strings.TrimSpace(manager))))
	}
	for _, entry := range ignore.Fields {
		rule, err := parseFieldRule(strings.TrimSpace(entry))
		if err != nil {
			errs = append(errs, fmt.Errorf("ignore.fields entry %q: %w; write a path such as spec.replicas, "+
				`data["app.conf"], Deployment:spec.template.spec.containers[name=web].image or /spec/replicas`, entry, err))
			continue
		}
		rule.pattern[len(rule.pattern)-1].listed = true
		r.fields = append(r.fields, rule)
	}
	for _, entry := range ignore.Objects {
		rule, ok := parseObjectRule(strings.TrimSpace(entry))
		if !ok {
			errs = append(errs, fmt.Errorf("ignore.objects entry %q cannot be read; write name, kind/name or kind/namespace/name, "+
				"such as configmap/cache-*", entry))
		}
		r.objects = append(r.objects, rule)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return r, nil
}

// WithAutoscalers returns rules that also know which objects an autoscaler
// targets. targets must be quick, and safe for concurrent use.
//
// It decides about a replica count that has no owner. The server records nobody
// for a write through /scale once the count has been zero, or when an apply
// omitted it. Without targets, such a count is taken to be a person's.
func (r *Rules) WithAutoscalers(targets func(ID) bool) *Rules {
	with := *r
	with.autoscaled = targets
	return &with
}

var kindPrefix = regexp.MustCompile(`^([\w*?][\w.*?-]*):\s*`)

func parseFieldRule(entry string) (rule fieldRule, err error) {
	if match := kindPrefix.FindStringSubmatch(entry); match != nil {
		rule.kind, entry = newKindPattern(match[1]), entry[len(match[0]):]
	}
	rule.pattern, err = parsePattern(entry)
	return rule, err
}

func parseObjectRule(entry string) (objectRule, bool) {
	parts := strings.Split(entry, "/")
	if len(parts) > 3 || slices.Contains(parts, "") || strings.ContainsAny(entry, " []") {
		return objectRule{}, false
	}
	rule := objectRule{namespace: newGlob("*"), name: newGlob(parts[len(parts)-1])}
	if len(parts) > 1 {
		rule.kind = newKindPattern(parts[0])
	}
	if len(parts) > 2 {
		rule.namespace = newGlob(parts[1])
	}
	return rule, true
}

// kindPattern matches resource types. The zero value matches all.
type kindPattern struct{ glob }

func newKindPattern(s string) kindPattern {
	return kindPattern{newGlob(expandShortName(strings.ToLower(s)))}
}

// matches takes the names of a type, as typeNames gives them.
func (k kindPattern) matches(names []string) bool {
	return k.literal == "" || slices.ContainsFunc(names, k.glob.matches)
}

// typeNames returns the ways to name an object's type. t may be nil.
func typeNames(t *Type, id ID) []string {
	kind := strings.ToLower(id.Kind)
	if t == nil {
		return []string{kind, qualified(kind, id.Group)}
	}
	version := qualified(t.Version, t.Group)
	return []string{kind, qualified(kind, id.Group), kind + "." + version, t.Resource, t.GroupResource(), t.Resource + "." + version}
}

// expandShortName knows kubectl's short names for the kinds that people write.
func expandShortName(name string) string {
	const shortNames = " cm=configmap svc=service sa=serviceaccount ns=namespace po=pod ep=endpoints" +
		" pv=persistentvolume pvc=persistentvolumeclaim quota=resourcequota limits=limitrange" +
		" deploy=deployment sts=statefulset ds=daemonset rs=replicaset rc=replicationcontroller cj=cronjob" +
		" hpa=horizontalpodautoscaler pdb=poddisruptionbudget ing=ingress netpol=networkpolicy" +
		" sc=storageclass pc=priorityclass crd=customresourcedefinition crds=customresourcedefinition"
	for pair := range strings.FieldsSeq(shortNames) {
		if kind, ok := strings.CutPrefix(pair, name+"="); ok {
			return kind
		}
	}
	return name
}

// IgnoresManager reports whether [Ignore.Managers] names one.
func (r *Rules) IgnoresManager(manager string) bool { return manager != "" && r.namesManager(manager) }

// ignoresMore reports whether the rules ignore any manager or field besides the built-in ones.
func (r *Rules) ignoresMore() bool {
	return len(r.managers) > 0 || len(r.fields) > len(builtinFields())
}

// namesManager reports whether Ignore.Managers has a field manager.
func (r *Rules) namesManager(manager string) bool {
	manager = strings.ToLower(manager)
	return slices.ContainsFunc(r.managers, func(g glob) bool { return g.matches(manager) })
}

func (r *Rules) ignoresWriter(o *Object, manager, subresource string) bool {
	manager = strings.ToLower(manager)
	return subresource == "status" || isSystemManager(manager, subresource) || isKnownController(manager, o) || r.namesManager(manager)
}

// root returns the place of the whole of o, with the ignored paths that apply to it.
func (r *Rules) root(o *Object) place {
	at := place{property: property{schema: o.Type.schema()}}
	names := typeNames(o.Type, o.ID)
	add := func(rules FieldRules) {
		for _, rule := range rules {
			if rule.kind.matches(names) && (rule.when == nil || rule.when(o)) {
				at.patterns = append(at.patterns, rule.pattern)
			}
		}
	}
	add(r.fields)
	for _, tool := range o.tools() {
		add(tool.Traits().Noise)
	}
	return at
}

// forDocument returns rules that also ignore an applier's pause, unless its document, which may be nil,
// sets that. An applier that applies itself would find the committed pause when it is resumed, and stop again.
func (r *Rules) forDocument(o *Object, doc Fields) *Rules {
	var keys []string
	for _, tool := range o.tools() {
		keys = append(keys, tool.Traits().Pauses[o.ID.groupKind()]...)
	}
	if keys == nil || dig(doc, keys...) != nil {
		return r
	}
	var rule fieldRule
	for _, key := range keys {
		rule.pattern = append(rule.pattern, patternStep{name: newGlob(key)})
	}
	with := *r
	with.fields = append(slices.Clip(r.fields), rule)
	return &with
}
