package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"backflow.dev/backflow/internal/gitrepo"
)

// failure has a text that is ready for users.
type failure string

func (f failure) Error() string { return string(f) }

func failf(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

// explain words an error of a conversation with host. It never quotes a library or
// a server, whose texts hold whole URLs, request IDs and sometimes the credentials.
func explain(host string, err error) error {
	if known, ok := errors.AsType[failure](err); ok {
		return known
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		if u, err := url.Parse(request.URL); err == nil && u.Host != "" {
			host = u.Host
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return failf("%s did not finish its answer in %s; check the server and the network", host, fetchTime)
	}
	if known := gitrepo.ExplainNetwork(host, err); known != nil {
		return failure(known.Error())
	}
	return failf("cannot understand the answer of %s; check the address, the server and any proxy before it", host)
}

// refusal is for an answer other than 200 to a request for something, such as "the index".
func refusal(host, what string, code int) error {
	remedy := "check the server if this lasts"
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		remedy = "check the address and the credentials"
	case http.StatusNotFound:
		remedy = "check the address"
	}
	return failf("%s answered %d %s for %s; %s", host, code, http.StatusText(code), what, remedy)
}

func tooLarge(what string, limit int64) error {
	return failf("%s is larger than %d MiB; use a smaller one, or copy in what is needed of it", what, limit>>20)
}

// credentials may be in the user part of an address, or in its query.
var credentials = regexp.MustCompile(`(?s)^([\w:+.-]*://)?(?:.*@)?([^?#]*).*`)

// WithoutCredentials returns an address as a message may have it.
func WithoutCredentials(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
	}
	return credentials.ReplaceAllString(address, "$1$2")
}
