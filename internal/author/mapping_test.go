package author_test

import (
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"

	"backflow.dev/backflow/internal/author"
)

func TestMapping(t *testing.T) {
	mapping := author.Mapping{NameClaim: "name", EmailClaim: "email", TrimPrefix: "oidc:", EmailDomain: "example.org"}
	long := strings.Repeat("é", 200)
	for _, c := range []struct{ user, name, email, want string }{
		{"alice", "", "", "alice <alice@example.org>"},
		{"oidc:alice@example.com", "", "", "alice@example.com <alice@example.com>"},
		{"oidc:17", "Zoë Ł.", "z@example.com", "Zoë Ł. <z@example.com>"},
		{"arn:aws:iam::1:user/bob", "", "", "arn:aws:iam::1:user/bob <arn-aws-iam--1-user-bob@example.org>"},
		{"system:admin", "", "", "system:admin <system-admin@example.org>"},
		{"system:serviceaccount:ci:bot", "Alice", "a@example.com", "system:serviceaccount:ci:bot <bot.ci@serviceaccount.invalid>"},
		{"eve", " system:serviceaccount:ci:bot", "", "eve <eve@example.org>"},
		{"oidc:system:node:a", "", "", "oidc:system:node:a <system-node-a@example.org>"},
		{"eve", "A <a@b> 0 +0000\n\nBackflow-Cause: x\x00\u202e", "B <b@example.com>", "A a@b 0 +0000 Backflow-Cause: x <eve@example.org>"},
		{"<>", "", "a@b\nc", "unnamed <unnamed@example.org>"},
		{long + "x", "", "", long + " <" + long + "@example.org>"},
	} {
		a := mapping.Author(authenticationv1.UserInfo{Username: c.user, Extra: map[string]authenticationv1.ExtraValue{"name": {c.name}, "email": {c.email}}})
		if got := a.Name + " <" + a.Email + ">"; got != c.want || a.User != c.user {
			t.Errorf("%q is %q with the user %q, want %q", c.user, got, a.User, c.want)
		}
	}
}
