package status

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// Changes is what some targets have that is not in Git yet.
type Changes struct {
	Items []Change `json:"items"`
	// Unlisted counts the changes for which the targets' status has no room.
	Unlisted int `json:"unlisted"`
}

// Change is an entry of a target's status.pending.
type Change struct {
	Namespace string `json:"namespace"`
	Target    string `json:"target"`
	v1alpha1.PendingChange
}

// Targets returns the GitTarget of that name, or all if the name is empty. An
// empty namespace is for all. It fails if it finds none.
func Targets(ctx context.Context, c client.Reader, namespace, name string) ([]*v1alpha1.GitTarget, error) {
	report, err := Query{Namespace: namespace, Names: []Name{{Kind: Target, Name: name}}}.Read(ctx, c)
	var targets []*v1alpha1.GitTarget
	for _, item := range report.Items {
		targets = append(targets, item.object.(*v1alpha1.GitTarget))
	}
	return targets, err
}

// ChangesOf lists the targets' pending changes.
func ChangesOf(targets []*v1alpha1.GitTarget) Changes {
	changes := Changes{Items: []Change{}}
	for _, target := range targets {
		for _, change := range target.Status.Pending {
			changes.Items = append(changes.Items, Change{Namespace: target.Namespace, Target: target.Name, PendingChange: change})
		}
		changes.Unlisted += max(0, int(target.Status.PendingChanges)-len(target.Status.Pending))
	}
	return changes
}

// WriteJSON writes one object.
func (c Changes) WriteJSON(w io.Writer) error { return writeJSON(w, c) }

// WriteTable writes a row for each change, and below them the messages, which
// are too long for a column.
func (c Changes) WriteTable(w io.Writer, withNamespace bool, now time.Time) error {
	rows := [][]string{{"NAMESPACE", "TARGET", "ID", "OBJECT", "REASON", "AUTHOR", "AGE", "FIELDS"}}
	for _, i := range c.Items {
		age := duration.HumanDuration(max(0, now.Sub(i.Since.Time)))
		rows = append(rows, []string{i.Namespace, i.Target, i.ID, i.Object, i.Reason, i.Author, age, strings.Join(i.Fields, ", ")})
	}
	var out strings.Builder
	writeRows(&out, rows, withNamespace)
	for _, i := range c.Items {
		fmt.Fprintf(&out, "\n%s\n  %s\n", Printable(i.ID+" "+i.Object), Printable(i.Message))
	}
	if c.Unlisted > 0 {
		fmt.Fprintf(&out, "\nFurther changes that are not listed: %d. --all decides those that wait, too.\n", c.Unlisted)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
