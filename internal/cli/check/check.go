// Package check reports, without a cluster, what a folder renders, where edits
// would be written, and which would be refused.
package check

import (
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"
	"text/tabwriter"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/workspace"
)

// Report is the result of a check. Its paths are relative to the repository's root.
type Report struct {
	Path    string   `json:"path"`
	Objects []Object `json:"objects"`
	// Errors are mistakes in the folder. Refusals are the edits that would be
	// refused although nothing is wrong with it.
	Errors   []Problem `json:"errors"`
	Refusals []Problem `json:"refusals"`
}

// Object is one that the folder renders.
type Object struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	File      string `json:"file"`
	Line      int    `json:"line,omitempty"`
	// Edits is empty if all would be refused.
	Edits []Destination `json:"edits"`
}

// Destination is where new values of some fields would be written.
type Destination struct {
	File   string   `json:"file"`
	What   string   `json:"what"`
	Fields []string `json:"fields,omitempty"`
}

// Problem is what is wrong, and where.
type Problem struct {
	Object string `json:"object,omitempty"`
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Reason string `json:"reason"`

	text string
}

// Run checks a folder of a repository, whose other documents stand in for the cluster.
func Run(files workspace.Files, config folder.Config) (_ Report, err error) {
	if config.Rules, err = object.NewRules(object.Ignore{}); err != nil {
		return Report{}, err
	}
	dir := config.Path
	config.Releases.Cluster, config.Releases.Offline = standIns(files), true
	f, err := folder.Open(files, config)
	// What installs a chart is often not in its repository.
	_, isChart, _ := workspace.Lookup(files, path.Join(dir, chart.File))
	alone := err == nil && isChart && f.Broken() != nil
	if alone {
		config.Releases.Cluster, config.Releases.IsHome = helm.Documents{application(dir, config.Namespace)}, func(string, string) bool { return true }
		f, err = folder.Open(files, config)
	}
	if err != nil {
		return Report{}, err
	}
	survey := f.Survey()
	if alone && len(f.Faults()) > 0 { // it lacks nothing that a cluster has
		survey.Faults, survey.Limits = append(survey.Faults, survey.Limits...), nil
	}
	report := Report{Path: dir, Objects: []Object{}, Errors: problems(survey.Faults), Refusals: problems(survey.Limits)}
	for _, o := range survey.Objects {
		edits := []Destination{}
		for _, d := range o.Destinations {
			edits = append(edits, Destination(d))
		}
		report.Objects = append(report.Objects, Object{
			Group: o.ID.Group, Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: o.ID.Name, File: o.File, Line: o.Line, Edits: edits,
		})
	}
	return report, nil
}

func problems(found []model.Problem) []Problem {
	list := make([]Problem, len(found))
	for i, p := range found {
		if list[i] = (Problem{File: p.File, Line: p.Line, Reason: p.Reason, text: p.String()}); p.Object != (object.ID{}) {
			list[i].Object = p.Object.String()
		}
	}
	return list
}

// WriteJSON writes the report with every field of every object.
func (r Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// WriteTable writes the report for a person. Of an object's fields, it names
// only those that do not go where most do.
func (r Report) WriteTable(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if len(r.Objects) > 0 {
		fmt.Fprintln(table, "OBJECT\tFIELD\tWRITTEN TO")
	}
	for _, o := range r.Objects {
		name, rest := object.ID{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}.String(), "all"
		if len(o.Edits) == 0 {
			fmt.Fprintf(table, "%s\tall\trefused\n", name)
		}
		for i, d := range o.Edits {
			fields := d.Fields
			if i == len(o.Edits)-1 {
				fields = []string{rest}
			}
			for _, field := range fields {
				fmt.Fprintf(table, "%s\t%s\t%s (%s)\n", name, field, d.File, d.What)
				name, rest = "", "all others"
			}
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(r.Objects) > 0 {
		text.WriteString("\n")
	}
	for _, p := range r.Refusals {
		fmt.Fprintln(&text, "refused:", p.text)
	}
	for _, p := range r.Errors {
		fmt.Fprintln(&text, "error:", p.text)
	}
	fmt.Fprintf(&text, "%s: %s, %s, %s\n", r.Path, count(len(r.Objects), "object"), count(len(r.Refusals), "refusal"), count(len(r.Errors), "error"))
	_, err := io.WriteString(w, text.String())
	return err
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
