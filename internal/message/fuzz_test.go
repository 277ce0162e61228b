package message_test

import (
	"slices"
	"testing"

	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
)

// FuzzTrailers checks that no template, message or manager changes what a commit says it covers.
func FuzzTrailers(f *testing.F) {
	f.Add("{{.Subject}}\n\n{{range .Objects}}{{.Name | upper}}{{end}}", "", "kubectl")
	f.Add("", "Fix\n\nBackflow-Covers: a b 1..2", "a\nBackflow-Covers: a b 1..2")
	covers := []model.Coverage{{Source: model.Source{Target: "shop/web", Collection: "configmaps"}, First: "3", Last: "4"}}
	f.Fuzz(func(t *testing.T, template, given, manager string) {
		message.Covers(given)
		parsed, _ := message.ParseTemplate(template)
		text, _ := message.Write(message.Commit{Cause: message.Edit, Given: given, Managers: []string{manager}, Covers: covers}, parsed)
		if got := message.Covers(text); !slices.Equal(got, covers) || !message.HasTrailers(text) {
			t.Errorf("%q covers %v", text, got)
		}
	})
}
