package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Report is how some objects stand: targets, then branches, then providers, then sets.
type Report struct {
	Items []Item `json:"items"`
}

// Only reports whether every object is in one of the states.
func (r Report) Only(states ...State) bool {
	return !slices.ContainsFunc(r.Items, func(i Item) bool { return !slices.Contains(states, i.State) })
}

// Waits reports whether a change of any target waits for a decision.
func (r Report) Waits() bool {
	return slices.ContainsFunc(r.Items, func(i Item) bool { return i.WaitingChanges > 0 })
}

// WriteJSON writes one object.
func (r Report) WriteJSON(w io.Writer) error { return writeJSON(w, r) }

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// writeRows aligns rows whose first cell is the namespace.
func writeRows(out *strings.Builder, rows [][]string, withNamespace bool) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, cells := range rows {
		if !withNamespace {
			cells = cells[1:]
		}
		for n, cell := range cells {
			cells[n] = cmp.Or(Printable(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // into memory
}

// WriteTable writes a row for each object, and below them the findings, which
// are too long for a column.
func (r Report) WriteTable(w io.Writer, withNamespace bool) error {
	rows := [][]string{{"NAMESPACE", "NAME", "STATE", "REASON", "OBJECTS", "HELD", "COMMIT"}}
	for _, i := range r.Items {
		reason := ""
		if i.State != Ready && len(i.Findings) > 0 {
			reason = i.Findings[0].Reason
		}
		rows = append(rows, []string{
			i.Namespace, i.name().String(), string(i.State), reason, count(i.Objects), count(i.HeldEdits), fmt.Sprintf("%.7s", i.Commit),
		})
	}
	var out strings.Builder
	writeRows(&out, rows, withNamespace)
	for _, i := range r.Items {
		i.writeFindings(&out, withNamespace)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (i *Item) writeFindings(out *strings.Builder, withNamespace bool) {
	if len(i.Findings) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s\n", i.title(withNamespace))
	for _, f := range i.Findings {
		fmt.Fprintf(out, "  %s: %s\n", f.Reason, Printable(f.Message))
		if f.Remedy != "" {
			fmt.Fprintf(out, "    %s\n", Printable(f.Remedy))
		}
	}
}

func (i *Item) title(withNamespace bool) string {
	if withNamespace && i.Namespace != "" {
		return i.name().String() + " in " + i.Namespace
	}
	return i.name().String()
}

func count(n *int32) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(int(*n))
}

// Printable keeps a Git server's words, or a file's name, from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
