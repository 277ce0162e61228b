package author_test

import (
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"

	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/object"
)

// FuzzReview checks that whatever is taken for an update is joined to its event.
func FuzzReview(f *testing.F) {
	f.Add(state(1, `"replicas":1`), state(1, `"replicas":2,"a":[null,{"b":[]}]`))
	f.Fuzz(func(t *testing.T, before, after string) {
		record, ok := (author.Mapping{}).Record(review("alice", before, after))
		if !ok || before == "" || after == "" {
			return
		}
		ledger := author.NewLedger(func(author.Outcome) {})
		ledger.Add(*record)
		was, _ := object.Decode(&object.Type{}, []byte(before))
		is, _ := object.Decode(&object.Type{}, []byte(after))
		if got := ledger.Origin(was, is).Author; got.User != "alice" {
			t.Errorf("the author is %+v", got)
		}
	})
}

// FuzzMapping checks that any user gives one well-formed Git identity.
func FuzzMapping(f *testing.F) {
	f.Add("oidc:alice", "Alice <a@b>\ncommitter x", "alice@example.org")
	f.Add("system:serviceaccount:ci:", "", "")
	mapping := author.Mapping{NameClaim: "name", EmailClaim: "email", TrimPrefix: "oidc:"}
	f.Fuzz(func(t *testing.T, user, name, email string) {
		a := mapping.Author(authenticationv1.UserInfo{Username: user, Extra: map[string]authenticationv1.ExtraValue{"name": {name}, "email": {email}}})
		if a.Name == "" || !strings.Contains(a.Email, "@") || strings.ContainsAny(a.Name+a.Email, "<>\r\n\x00") {
			t.Errorf("the author is %q <%q>", a.Name, a.Email)
		}
	})
}
