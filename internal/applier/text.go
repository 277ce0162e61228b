package applier

import (
	"net/url"
	"regexp"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
)

// MaxQuote is how much is shown of an applier's message, which may have 20,000 bytes.
const MaxQuote = 1000

var credentials = regexp.MustCompile(`://[^/\s]*@`)

// Quote makes an applier's message one short line, with no credentials in its URLs.
func Quote(message string) string {
	message = strings.Join(strings.Fields(credentials.ReplaceAllLiteralString(message, "://")), " ")
	if len(message) > MaxQuote {
		return strings.ToValidUTF8(message[:MaxQuote], "") + "..."
	}
	return message
}

// Repository is the same for all spellings of a URL, which may have a password.
// It is empty if the URL is not one that Backflow could push to.
func Repository(text string) string {
	if parsed, err := url.Parse(text); err == nil && parsed.User != nil {
		parsed.User = nil
		text = parsed.String()
	}
	remote, err := gitrepo.ParseURL(text)
	if err != nil {
		return ""
	}
	return remote.Repository()
}
