package hosts

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/internal/forge"
)

func TestOnlyADeletedPullRequestCountsAsClosed(t *testing.T) {
	for provider, paths := range map[string][2]string{
		"github": {hub + "/pulls/7", hub + "/pulls?per_page=1"},
		"gitlab": {labList + "/7", labList + "?per_page=1"},
		"gitea":  {tea + "/pulls/7", tea + "/pulls?limit=1"},
	} {
		play(t, provider, func(h *host) {
			get, list := "GET "+paths[0], "GET "+paths[1]
			missing := on(get, 404, `{"message": "Not Found"}`)
			h.expect(missing, on(list, 200, `[]`))
			if got, err := h.Get(h.Context(), 7); err != nil || got != (forge.PullRequest{Number: 7, State: forge.Closed}) {
				h.Errorf("%s: got %+v, %v", provider, got, err)
			}
			h.expect(missing, on(list, 404, `{}`))
			h.denies(h.getError(), "spec.pullRequest.secretRef")
			h.expect(missing, on(list, 502, `{"message": "request 123 failed"}`))
			h.fails(h.getError(), "502 Bad Gateway; ")
			h.expect(missing, on(list, 200, `<html>Sign in</html>`))
			h.fails(h.getError(), "login page")
			for _, answer := range []string{``, `null`, `{"number": 7, "iid": 7, "state": "new"}`} {
				h.expect(on(get, 200, answer))
				h.fails(h.getError(), "did not answer as its API should")
			}
		})
	}
}

func TestAPauseIsKept(t *testing.T) {
	// The host's clock is far from ours.
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	date, reset := now.Format(http.TimeFormat), fmt.Sprint(now.Add(10*time.Minute).Unix())
	const get, secondary = "GET " + hub + "/pulls/7", `{"message": "You have exceeded a secondary rate limit. Request ID 1:2"}`
	play(t, "github", func(h *host) {
		for _, c := range []struct {
			answer exchange
			pause  time.Duration
			words  string
		}{
			{on(get, 403, `{}`, "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset), 10 * time.Minute, "pause"},
			{on(get, 200, hubOpen, "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset), 10 * time.Minute, ""},
			{on(get, 403, secondary, "Retry-After", "30", "X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset), 30 * time.Second, "pause"},
			{on(get, 403, secondary), time.Minute, "pause"},
			{on(get, 403, secondary), 2 * time.Minute, "pause"},
			{on(get, 503, ``, "Date", date, "Retry-After", now.Add(time.Minute).Format(http.TimeFormat)), time.Minute, "503"},
			{on(get, 429, `Retry later`), time.Minute, "pause"},
			{on(get, 429, `Retry later`, "Date", date, "RateLimit-Remaining", "0", "RateLimit-Reset", reset), 10 * time.Minute, "pause"},
			{on(get, 429, ``, "RateLimit-Remaining", "0", "RateLimit-Reset", "20"), 20 * time.Second, "pause"},
			{on(get, 429, ``, "Retry-After", "999999"), time.Hour, "pause"},
		} {
			h.expect(c.answer)
			if err := h.getError(); c.words == "" {
				h.ok(err)
			} else {
				h.fails(err, c.words)
			}
			time.Sleep(c.pause - time.Second)
			h.fails(h.Announce(h.Context(), 7, []string{"a"}, []string{"a", "b", "c", "d", "e", "f"}), "pause")
			time.Sleep(time.Second)
		}
	})
}

func TestTheHostsWordsAreMadeFitForAStatus(t *testing.T) {
	play(t, "gitea", func(h *host) {
		const get = "GET " + tea + "/pulls/7"
		h.expect(on(get, 401, `{"message": "no token\n\u001b[sha: `+token+`]`+strings.Repeat(" and so on", 500)+`"}`))
		h.denies(h.getError(), "no token [sha: ***] and so on")
		h.expect(on(get, 200, strings.Repeat(" ", 16<<20)+teaOpen))
		h.fails(h.getError(), "more than 16 MiB")

		ctx, cancel := context.WithCancel(h.Context())
		cancel()
		if err := h.Check(ctx); !errors.Is(err, context.Canceled) {
			h.Errorf("got %v after a cancellation", err)
		}
	})
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was asked") }))
	defer other.Close()
	play(t, "github", func(h *host) {
		h.expect(on("GET "+hub+"/pulls/7", 301, "", "Location", "/moved"), on("GET /moved", 200, hubOpen))
		h.gives(forge.Open)(h.Get(h.Context(), 7))
		h.expect(on("GET "+hub+"/pulls/7", 307, "", "Location", other.URL))
		h.fails(h.getError(), "not followed")
		// Following this one would make it a GET, which succeeds and changes nothing.
		h.expect(on("PATCH "+hub+"/pulls/7", 301, "", "Location", "/moved"))
		h.fails(h.Close(h.Context(), 7), "current clone URL")
	})
}

func TestTheSecretsCAIsTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, teaOpen) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	get := func(ca []byte) error {
		f, err := New(Config{Provider: "gitea", Remote: remote(t, server.URL+"/acme/shop", map[string]string{"bearerToken": token, "ca.crt": string(ca)})})
		if err == nil {
			_, err = f.Get(t.Context(), 7)
		}
		return err
	}
	wantError(t, get(nil), false, "ca.crt")
	if err := get(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})); err != nil {
		t.Error(err)
	}
}
