package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/gitrepo"
)

// problem is an error whose text is ready for users.
type problem struct {
	// status is that of the host's answer, or zero.
	status       int
	what, remedy string
	denied       bool
}

func (p problem) Error() string        { return p.what + "; " + p.remedy }
func (p problem) Is(target error) bool { return p.denied && target == forge.ErrDenied }

// Is reports whether err is an answer with one of the statuses.
func Is(err error, statuses ...int) bool {
	p, ok := errors.AsType[problem](err)
	return ok && slices.Contains(statuses, p.status)
}

// Says reports whether the host's words in err hold a phrase, which is in lower case.
func Says(err error, phrase string) bool {
	p, ok := errors.AsType[problem](err)
	return ok && strings.Contains(strings.ToLower(p.what), phrase)
}

// Advise gives an answer with one of the statuses another remedy, and makes it no denial. Other errors stay as they are.
func Advise(err error, remedy string, statuses ...int) error {
	if p, ok := errors.AsType[problem](err); ok && slices.Contains(statuses, p.status) {
		p.remedy, p.denied = remedy, false
		return p
	}
	return err
}

// Join makes one line of the errors that are not nil. It says each text once.
func Join(errs ...error) (joined error) {
	for _, err := range errs {
		if joined == nil {
			joined = err
		} else if err != nil && !strings.Contains(joined.Error(), err.Error()) {
			joined = fmt.Errorf("%w; and %w", joined, err)
		}
	}
	return joined
}

// Denied returns a forge.ErrDenied that names what the credentials need.
func (c *Client) Denied(what string) error {
	return problem{what: what, remedy: c.accessRemedy(), denied: true}
}

// MayNotMerge returns the forge.ErrDenied for a user whom a branch's protection does not let merge.
func MayNotMerge(base string) error {
	return problem{what: "the credentials may not merge into " + base, remedy: "allow that in the branch's protection, or turn off spec.pullRequest.autoMerge", denied: true}
}

// Refused is for a refusal in the body of a successful answer.
func (c *Client) Refused(words string, denied bool, remedy string) error {
	what := c.host + " answered: " + c.http.Quote(words)
	if denied {
		return c.Denied(what)
	}
	return problem{what: what, remedy: remedy}
}

// Garbled is for an answer that is not what the API documents.
func (c *Client) Garbled() error {
	return problem{what: c.host + " did not answer as its API should", remedy: "check spec.pullRequest.provider and spec.pullRequest.apiURL, and that no login page is in the way"}
}

func (c *Client) accessRemedy() string {
	return "check spec.url and spec.pullRequest.apiURL, and that the credentials in spec.pullRequest.secretRef (or else spec.secretRef) " + c.needs
}

// failure is for a request that got no answer to read.
func (c *Client) failure(err error) error {
	if limit, ok := errors.AsType[problem](err); ok {
		return limit
	}
	if errors.Is(err, gitrepo.ErrDenied) {
		what, remedy, _ := strings.Cut(err.Error(), "; ")
		return problem{what: what, remedy: remedy, denied: true}
	}
	return err
}

func (c *Client) refusal(resp *http.Response) error {
	p := problem{status: resp.StatusCode, what: strings.TrimSpace(fmt.Sprintf("%s answered %d %s", c.host, resp.StatusCode, http.StatusText(resp.StatusCode)))}
	if p.status >= http.StatusInternalServerError {
		// Its body tends to hold a request ID or a time.
		p.remedy = "check the server if this lasts"
		return p
	}
	var said complaint
	_ = json.NewDecoder(resp.Body).Decode(&said) // the status alone will do
	if words := c.http.Quote(said.String()); words != "" && !strings.HasSuffix(p.what, words) {
		p.what += ": " + words
	}
	p.remedy = "check spec.pullRequest and the repository's settings"
	if p.status == http.StatusUnauthorized || p.status == http.StatusForbidden || p.status == http.StatusNotFound {
		p.remedy, p.denied = c.accessRemedy(), true
	}
	return p
}

// complaint is the body of a refusal, from any of the hosts.
type complaint struct {
	Message, Error, Errors json.RawMessage
	Description            json.RawMessage `json:"error_description"`
}

func (c complaint) String() string {
	return strings.Join(slices.Concat(sentences(c.Message), sentences(c.Errors), sentences(c.Error), sentences(c.Description)), ": ")
}

// sentences reads a string, a list, or an object. GitHub's objects have a message or
// else name a field, and GitLab's have a list for each field.
func sentences(data json.RawMessage) (all []string) {
	var (
		text   string
		list   []json.RawMessage
		object struct{ Message string }
	)
	switch {
	case len(data) == 0:
	case json.Unmarshal(data, &text) == nil:
		if text != "" {
			all = []string{text}
		}
	case json.Unmarshal(data, &list) == nil:
		for _, item := range list {
			all = append(all, sentences(item)...)
		}
	default:
		_ = json.Unmarshal(data, &object)
		all = []string{cmp.Or(object.Message, string(data))}
	}
	return all
}
