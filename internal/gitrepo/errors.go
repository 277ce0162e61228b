package gitrepo

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

var (
	// ErrMoved means that the remote branch is not where a push expected it.
	// Nothing was changed; fetch and try again.
	ErrMoved = errors.New("the remote branch moved")
	// ErrUnknownOutcome means that a push was sent and no verdict came back.
	// Fetch, and see whether the branch contains the commit.
	ErrUnknownOutcome = errors.New("the outcome of the push is unknown")
	// ErrRefused means that the server would not take the commits of a push.
	ErrRefused = errors.New("the push was refused")
	// ErrDenied means that the server did not accept the credentials, does not
	// let them do this, or shows them no such repository.
	ErrDenied = errors.New("access denied")

	errTooLarge   = errors.New("the repository is too large")
	errNoMemory   = errors.New("the process has no memory to spare")
	errIncomplete = errors.New("the server left out objects that the branch needs; check the repository with git fsck")
	errRejected   = errors.New("the server rejected the request without acting on it")
	errThrottled  = fmt.Errorf("too many requests: %w", errRejected)
	errUnsent     = errors.New("the request was not sent")
	errNoGreeting = errors.New("the server did not begin to answer")
)

const accessRemedy = "check the URL, and that the credentials in spec.secretRef may read and push to the repository"

// explainedError has a text that is ready for users, and a kind for errors.Is.
type explainedError struct {
	kind error
	text string
}

func (e *explainedError) Error() string { return e.text }
func (e *explainedError) Unwrap() error { return e.kind }

func failf(kind error, format string, args ...any) error {
	return &explainedError{kind, fmt.Sprintf(format, args...)}
}

// explain rewords an error of a conversation with host. Go's own texts hold
// ephemeral ports, resolved addresses and the current time.
func explain(host string, err error) error {
	if known, ok := errors.AsType[*explainedError](err); ok {
		return known
	}
	if line, ok := errors.AsType[*pktline.ErrorLine](err); ok {
		return refusal(host, line.Text)
	}
	if known := ExplainNetwork(host, err); known != nil {
		return known
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return failf(err, "cannot understand %s: %s; check that the URL is a Git repository's clone URL", host, tidy(err.Error()))
}

// ExplainNetwork words a failure of DNS, TCP or TLS for users, the same on each retry. It returns nil for any other error.
func ExplainNetwork(host string, err error) error {
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainCertificate(host, bad.Err)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return failf(err, "cannot resolve %s; check the URL and the cluster's DNS", dns.Name)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return failf(err, "%s does not speak TLS; check the URL's scheme and port", host)
	}
	for _, lost := range []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, lost) {
			return failf(err, "%s closed the connection early; check the server and any proxy before it", host)
		}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate") {
			return failf(ErrDenied, "%s wants a client certificate that it trusts; put one in the Secret as tls.crt and tls.key", host)
		}
		return failf(err, "cannot reach %s: %v; check the URL and the network", host, rootCause(op))
	}
	return nil
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func explainCertificate(host string, err error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return failf(err, "the certificate of %s has expired or is not valid yet; renew it", host)
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return failf(err, "the certificate of %s is for another name; use that name in the URL", host)
	}
	return failf(err, "the certificate of %s is not signed by a trusted authority; put its CA in the Secret as ca.crt", host)
}

// refusal reports a server's last words. Outside HTTP they are the only sign
// of whether access was denied.
func refusal(host, words string) error {
	words = tidy(words)
	if containsAny(words, "denied", "permission", "not found", "not be found", "not exist", "not appear to be", "read-only",
		"read only", "not allowed", "authoriz", "authentication failed", "forbidden", "write access", "cannot find repo") {
		return failf(ErrDenied, "%s denied access: %s; %s", host, words, accessRemedy)
	}
	return failf(nil, "%s gave up: %s; check the server", host, words)
}

func containsAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// tidy makes one short printable line of a server's words, without progress meters.
func tidy(words string) string {
	const maxLength = 1000
	var fields []string
	for line := range strings.Lines(strings.ToValidUTF8(words, "?")) {
		if line = strings.TrimRight(line, "\r\n"); !strings.Contains(line, "\r") {
			fields = append(fields, strings.FieldsFunc(line, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) })...)
		}
	}
	return strings.TrimSuffix(cut(strings.Join(fields, " "), maxLength), ".")
}

func cut(text string, maxLength int) string {
	if len(text) > maxLength {
		return strings.ToValidUTF8(text[:maxLength], "") + " [cut]"
	}
	return text
}

// transcript collects the start of what a server says to people.
type transcript struct{ text []byte }

const maxTranscript = 16 << 10

func (t *transcript) Write(p []byte) (int, error) {
	t.text = append(t.text, p[:min(len(p), maxTranscript-len(t.text))]...)
	return len(p), nil
}

func (t *transcript) String() string { return string(t.text) }
