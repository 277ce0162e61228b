package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"backflow.dev/backflow/internal/cli/export"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
)

// exportFlags are those of export and diff.
type exportFlags struct {
	kube            *kubeFlags
	render          renderFlags
	resources       []string
	selector        string
	ignore          object.Ignore
	cleared         []string
	placements      []string
	prune           bool
	maxPrunePercent int
}

func addExportFlags(cmd *cobra.Command) *exportFlags {
	f := &exportFlags{}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.resources, "resources", nil, "the types to export, in any spelling that kubectl takes, or '*' (required)")
	flags.StringVarP(&f.selector, "selector", "l", "", "only the objects whose labels match, such as app=web")
	flags.StringArrayVar(&f.ignore.Managers, "ignore-manager", nil, "leave out what this field manager wrote; may be repeated")
	flags.StringArrayVar(&f.ignore.Fields, "ignore-field", nil, "leave out a field, such as deployments:spec.replicas; may be repeated")
	flags.StringArrayVar(&f.ignore.Objects, "ignore-object", nil, "leave out objects, such as configmap/cache-*; may be repeated")
	flags.StringArrayVar(&f.cleared, "allow-credentials", nil,
		"write what looks like a credential in these `objects`, such as configmap/demo-*; may be repeated")
	flags.StringArrayVar(&f.placements, "placement", nil,
		"where new documents go, as `[RESOURCE=]TEMPLATE`; may be repeated (default "+source.DefaultPlacement+")")
	flags.BoolVar(&f.prune, "prune", false, "remove the documents whose objects do not exist")
	flags.IntVar(&f.maxPrunePercent, "prune-max-percent", 50, "the largest share of a type's documents that --prune may remove")
	f.kube = addKubeFlags(cmd)
	f.render.addTo(cmd)
	return f
}

// request checks the flags. It leaves the folder's path and namespace open.
func (f *exportFlags) request() (export.Request, error) {
	r := export.Request{Prune: f.prune, MaxPrunePercent: f.maxPrunePercent}
	r.Resources = slices.DeleteFunc(slices.Clone(f.resources), func(name string) bool { return strings.TrimSpace(name) == "" })
	if len(r.Resources) == 0 {
		return r, errors.New("name the types to export, such as --resources deployments,services,configmaps")
	}
	if f.maxPrunePercent < 0 || f.maxPrunePercent > 100 {
		return r, fmt.Errorf("--prune-max-percent is %d; use 0 to 100", f.maxPrunePercent)
	}
	var err error
	if r.Selector, err = labels.Parse(f.selector); err != nil {
		return r, fmt.Errorf("--selector %q: %w", f.selector, err)
	}
	if r.Folder.Rules, err = object.NewRules(f.ignore); err != nil {
		return r, err
	}
	cleared, err := object.NewRules(object.Ignore{Objects: f.cleared})
	if err != nil {
		return r, errors.New(strings.ReplaceAll(err.Error(), "ignore.objects entry", "--allow-credentials"))
	}
	r.Folder.Cleared = func(o *object.Object) bool { return cleared.Names(o.Type, o.ID) }
	r.Folder.Placement, err = parsePlacement(f.placements)
	return r, err
}

func parsePlacement(entries []string) (source.Placement, error) {
	p := source.Placement{ByResource: map[string]string{}}
	for _, template := range entries {
		if resource, rest, found := strings.Cut(template, "="); found && !strings.ContainsAny(resource, "/{") {
			template, p.ByResource[resource] = rest, rest
		} else {
			p.Default = template
		}
		if err := source.CheckTemplate(template); err != nil {
			return p, fmt.Errorf("--placement: %w", err)
		}
	}
	return p, nil
}

// inFlagTerms rewords the remedies that name a GitTarget's fields.
func inFlagTerms(text string) string {
	return strings.NewReplacer(
		"to spec.ignore.fields", "to --ignore-field",
		"to spec.ignore.objects", "to --ignore-object",
		"change spec.placement", "change --placement",
		"change spec.path", "name another directory",
		"point spec.path at", "name",
		"out of spec.collections", "out of --resources",
		"ignore.managers entry", "--ignore-manager",
		"ignore.fields entry", "--ignore-field",
		"ignore.objects entry", "--ignore-object",
	).Replace(text)
}
