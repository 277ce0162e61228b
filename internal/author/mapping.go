package author

import (
	"cmp"
	"net/mail"
	"strings"
	"unicode"

	authenticationv1 "k8s.io/api/authentication/v1"

	"backflow.dev/backflow/internal/object"
)

// maxText bounds a name or an address, in characters.
const maxText = 200

// Mapping turns a user into the author of a commit.
type Mapping struct {
	// NameClaim and EmailClaim are keys of the user's extra attributes.
	NameClaim, EmailClaim string
	// TrimPrefix is taken off a user name, such as "oidc:".
	TrimPrefix string
	// EmailDomain completes the address of a user who has none.
	EmailDomain string
}

// Author falls back on the user name for a claim that is missing or unfit.
func (m Mapping) Author(user authenticationv1.UserInfo) object.Author {
	a := object.Author{User: user.Username}
	if account, ok := strings.CutPrefix(user.Username, "system:serviceaccount:"); ok {
		namespace, name, _ := strings.Cut(account, ":")
		a.Name, a.Email = plain(user.Username), mailbox(name+"."+namespace)+"@serviceaccount.invalid"
		return a
	}
	claim := func(key string) string {
		if values := user.Extra[key]; len(values) > 0 {
			return values[0]
		}
		return ""
	}
	// People choose their own names, and must not pass for a service account.
	personal := func(name string) string {
		if name = plain(name); !strings.HasPrefix(name, "system:") {
			return name
		}
		return ""
	}
	short := strings.TrimPrefix(user.Username, m.TrimPrefix)
	a.Name = cmp.Or(personal(claim(m.NameClaim)), personal(short), plain(user.Username), "unnamed")
	a.Email = cmp.Or(address(claim(m.EmailClaim)), address(short), mailbox(short)+"@"+cmp.Or(m.EmailDomain, "noreply.invalid"))
	return a
}

// plain returns one short line, without what delimits the parts of a Git identity.
func plain(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return r == '<' || r == '>' || unicode.IsSpace(r) || !unicode.IsGraphic(r)
	})
	runes := []rune(strings.Join(words, " "))
	return strings.TrimSpace(string(runes[:min(len(runes), maxText)]))
}

// address returns text if it is a bare email address, and otherwise "".
func address(text string) string {
	if parsed, err := mail.ParseAddress(text); err != nil || parsed.Address != text || plain(text) != text {
		return ""
	}
	return text
}

// mailbox makes the part of an address before the @.
func mailbox(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._+", r) {
			return r
		}
		return '-'
	}, cmp.Or(plain(text), "unnamed"))
}
