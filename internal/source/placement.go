package source

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
)

// DefaultPlacement is the path of a new document unless a target says otherwise.
const DefaultPlacement = "{namespace}/{resource}/{name}.yaml"

// flatPlacement replaces the default where the applier reads no subfolders.
const flatPlacement = "{namespace}_{resource}_{name}.yaml"

// maxSegment leaves room for the rest of a path within Windows' 260 characters.
const maxSegment = 100

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
	// safeSegment is the same name on every file system, whatever it does about case.
	safeSegment = regexp.MustCompile(`^[a-z0-9_]([a-z0-9._-]*[a-z0-9_-])?$`)
	unsafeRunes = regexp.MustCompile(`[^a-z0-9-]`)
	// reservedName is a device on Windows, or a file that kustomize would read as its own.
	reservedName = regexp.MustCompile(`^((con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)|kustomization$)`)
	unportable   = regexp.MustCompile(`[<>:"\\|?*{}[:cntrl:]]|[. ](/|$)`)
)

// Placement has the path templates of new documents, relative to the folder.
// The zero value uses [DefaultPlacement].
type Placement struct {
	Default string
	// ByResource is keyed by names such as "deployments.apps".
	ByResource map[string]string
}

// CheckTemplate says what is wrong with a path template.
func CheckTemplate(template string) error {
	sample := &object.Object{ID: object.ID{Name: "a"}, Type: &object.Type{Resource: "a", Kind: "a"}}
	for _, name := range placeholder.FindAllString(template, -1) {
		if placeholderValue(name, sample) == "" {
			return fmt.Errorf("%q has the unknown placeholder %s; use {namespace}, {resource}, {kind}, {group} and {name}", template, name)
		}
	}
	name := expand(template, sample)
	if err := gitrepo.CheckPath(name); err != nil || unportable.MatchString(name) {
		return fmt.Errorf("%q is not a portable path inside the folder; write one such as %s", template, DefaultPlacement)
	}
	if ext := path.Ext(name); !IsManifestName(name) || ext != strings.ToLower(ext) {
		return fmt.Errorf("%q must end in .yaml, .yml or .json", template)
	}
	return nil
}

// Place returns the file of a new document that a kustomization in the target's folder lists.
func (t *Target) Place(o *object.Object) string {
	name := t.Placement.Path(o)
	if t.Nested != nil && t.Nested(path.Join(t.Path, name)) {
		name = strings.ReplaceAll(name, "/", "_")
	}
	return path.Join(t.Path, name)
}

// PlaceLoose returns the file of a new document that no kustomization lists.
func (t *Target) PlaceLoose(o *object.Object) string {
	name := t.Place(o)
	if t.Context.Reads(name, nil) || t.Placement.template(o) != DefaultPlacement {
		return name
	}
	if flat := path.Join(t.Path, expand(flatPlacement, o)); t.Context.Reads(flat, nil) {
		return flat
	}
	return name
}

// Path returns that of an object's new document.
func (p Placement) Path(o *object.Object) string {
	template := p.template(o)
	// A Secret has its file to itself, since the MAC of SOPS covers all of that.
	if o.ID.IsSecret() {
		ext := path.Ext(template)
		template = strings.TrimSuffix(template, ext)
		if p.ByResource["secrets"] == "" && !strings.Contains(template, "{resource}") && !strings.Contains(template, "{kind}") {
			template += "-{kind}"
		}
		if !strings.Contains(template, "{name}") {
			template += "-{name}"
		}
		template += ext
	}
	return expand(template, o)
}

func (p Placement) template(o *object.Object) string {
	return cmp.Or(p.ByResource[o.Type.GroupResource()], p.Default, DefaultPlacement)
}

func expand(template string, o *object.Object) string {
	return path.Clean(placeholder.ReplaceAllStringFunc(template, func(name string) string {
		return Portable(placeholderValue(name, o))
	}))
}

func placeholderValue(name string, o *object.Object) string {
	switch name {
	case "{namespace}":
		return cmp.Or(o.ID.Namespace, "_cluster")
	case "{resource}":
		return o.Type.GroupResource()
	case "{kind}":
		return strings.ToLower(o.Type.Kind)
	case "{group}":
		return cmp.Or(o.Type.Group, "core")
	case "{name}":
		return o.ID.Name
	default:
		return ""
	}
}

// Portable returns a name that any system can check out. One that had to
// change ends in a hash of the original, so that it is stable and distinct.
func Portable(name string) string {
	if len(name) <= maxSegment && safeSegment.MatchString(name) && !reservedName.MatchString(name) {
		return name
	}
	suffix := hashSuffix(name)
	safe := unsafeRunes.ReplaceAllString(strings.ToLower(name), "_")
	return safe[:min(len(safe), maxSegment-len(suffix))] + suffix
}

// Distinguish moves a path away from one that differs only by case.
func Distinguish(name string) string {
	ext := path.Ext(name)
	return strings.TrimSuffix(name, ext) + hashSuffix(name) + ext
}

func hashSuffix(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "_" + hex.EncodeToString(sum[:4])
}
