package hosts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/gitrepo"
)

const (
	token  = "s3cret-token"
	branch = "backflow/shop/1"
)

// exchange is a request that a host expects, and its answer.
type exchange struct {
	// request is a method, a path with its query, and any JSON. Of an object, only the keys named here are compared.
	request string
	status  int
	answer  string
	// header has names and values in turn.
	header []string
}

func on(request string, status int, answer string, header ...string) exchange {
	return exchange{request, status, answer, header}
}

// host is a server that follows a script, and a forge that talks to it.
type host struct {
	*testing.T
	forge.Forge
	provider, url string

	mu     sync.Mutex
	script []exchange
	// logins has the Authorization header of each request.
	logins []string
}

// play runs a story on a fake clock. The server is outside of that and keeps no
// connection open, since the clock stands still while anything waits for the network.
func play(t *testing.T, provider string, story func(*host)) {
	h := &host{T: t, provider: provider}
	server := httptest.NewUnstartedServer(h)
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	defer server.Close()
	h.url = server.URL
	synctest.Test(t, func(t *testing.T) {
		h.T = t
		h.login(map[string]string{"password": token})
		story(h)
		h.expect()
	})
}

func remote(t *testing.T, address string, secret map[string]string) gitrepo.Remote {
	t.Helper()
	data := map[string][]byte{}
	for key, value := range secret {
		data[key] = []byte(value)
	}
	url, err := gitrepo.ParseURL(address)
	credentials, bad := gitrepo.ParseCredentials(data)
	if err := errors.Join(err, bad); err != nil {
		t.Fatal(err)
	}
	return gitrepo.Remote{URL: url, Branch: "main", Credentials: credentials}
}

func (h *host) login(secret map[string]string) {
	h.Helper()
	config := Config{Provider: h.provider, Remote: remote(h.T, h.url+"/acme/shop.git", secret)}
	config.Remote.AllowPlainHTTP = true
	var err error
	h.Forge, err = New(config)
	h.ok(err)
}

// expect checks that the last script was played to its end, and starts another.
func (h *host) expect(script ...exchange) {
	h.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.script) > 0 {
		h.Errorf("no request came for %s", h.script[0].request)
	}
	h.script, h.logins = script, nil
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	h.logins = append(h.logins, r.Header.Get("Authorization"))
	if len(h.script) == 0 || !h.script[0].matches(r, body) {
		h.Errorf("got %s %s %s, want %v", r.Method, r.RequestURI, body, h.script[:min(1, len(h.script))])
		w.WriteHeader(http.StatusTeapot)
		return
	}
	next := h.script[0]
	h.script = h.script[1:]
	for i := 0; i < len(next.header); i += 2 {
		w.Header().Set(next.header[i], next.header[i+1])
	}
	w.WriteHeader(next.status)
	fmt.Fprint(w, next.answer)
}

func (e exchange) matches(r *http.Request, body []byte) bool {
	parts := append(strings.SplitN(e.request, " ", 3), "")
	var got, want map[string]any
	if json.Unmarshal([]byte(cmp.Or(parts[2], "{}")), &want) != nil || r.Method != parts[0] || r.RequestURI != parts[1] {
		return false
	}
	if len(body) > 0 && (json.Unmarshal(body, &got) != nil || r.Header.Get("Content-Type") != "application/json") {
		return false
	}
	for key, value := range want {
		if !reflect.DeepEqual(got[key], value) {
			return false
		}
	}
	return true
}

func (h *host) sawLogins(want ...string) {
	h.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, login := range want {
		if len(h.logins) != len(want) || !strings.HasPrefix(h.logins[i], login) {
			h.Fatalf("the logins were %q, want %q", h.logins, want)
		}
	}
}

func (h *host) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// gives returns a check of what a call returns. The state is that of pull request 7, or empty for none.
func (h *host) gives(state forge.State) func(forge.PullRequest, error) {
	var want forge.PullRequest
	if state != "" {
		want = forge.PullRequest{Number: 7, URL: "page", State: state, Branch: branch, Head: "abc"}
	}
	return func(got forge.PullRequest, err error) {
		h.Helper()
		if err != nil || got != want {
			h.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
}

func (h *host) fails(err error, words string)  { h.Helper(); wantError(h.T, err, false, words) }
func (h *host) denies(err error, words string) { h.Helper(); wantError(h.T, err, true, words) }

func wantError(t *testing.T, err error, denied bool, words string) {
	t.Helper()
	if err == nil || errors.Is(err, forge.ErrDenied) != denied || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q that is a denial: %t", err, words, denied)
	} else if text := err.Error(); strings.Contains(text, token) || strings.Contains(text, "\n") || len(text) > 700 {
		t.Errorf("%q is not fit for a status", text)
	}
}

func (h *host) getError() error {
	_, err := h.Get(h.Context(), 7)
	return err
}
