package gitrepo

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// gitHub follows the documented API for App 7, which user ada has installed as 42.
type gitHub struct {
	url string
	key *rsa.PrivateKey

	mu       sync.Mutex
	lifetime time.Duration
	issued   int
	valid    string
}

func startGitHub(t *testing.T, f *fixture) *gitHub {
	g := &gitHub{key: must(rsa.GenerateKey(rand.Reader, 2048))(t), lifetime: time.Hour}
	routes := http.NewServeMux()
	installation := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id": 42}`) }
	routes.HandleFunc("GET /api/v3/users/ada/installation", installation)
	routes.HandleFunc("GET /api/v3/repos/ada/shop/installation", installation)
	routes.HandleFunc("POST /api/v3/app/installations/42/access_tokens", func(w http.ResponseWriter, _ *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.issued++
		g.valid = fmt.Sprint("ghs_", g.issued)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": %q, "expires_at": %q}`, g.valid, time.Now().Add(g.lifetime).UTC().Format(time.RFC3339))
	})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.accepts(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			http.Error(w, `{"message": "A JSON web token could not be decoded"}`, http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(api.Close)
	g.url = api.URL + "/api/v3"
	f.origin.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		user, token, _ := r.BasicAuth()
		g.mu.Lock()
		valid := user == "x-access-token" && token != "" && token == g.valid
		g.mu.Unlock()
		if !valid {
			http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
	return g
}

func (g *gitHub) accepts(token string) bool {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return false
	}
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	var claims struct {
		Iss      string
		Iat, Exp int64
	}
	sum, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return rsa.VerifyPKCS1v15(&g.key.PublicKey, crypto.SHA256, sum[:], signature) == nil && json.Unmarshal(payload, &claims) == nil &&
		claims.Iss == "7" && claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (g *gitHub) with(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}

func (g *gitHub) remote(f *fixture, secretPairs ...string) Remote {
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(g.key)})
	remote := remoteAt(f.t, f.origin.URL, append([]string{"githubAppID", "7\n", "githubAppPrivateKey", string(key)}, secretPairs...)...)
	remote.AllowPlainHTTP = true
	return remote
}

func TestGitHubApp(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.origin = must(f.server.Create("ada/shop"))(t)
	g := startGitHub(t, f)
	push := func(wantIssued int) {
		t.Helper()
		f.agrees(f.publish(f.fetched(), files{"a": rand.Text()}).Commit)
		g.with(func() {
			equal(t, wantIssued, g.issued)
			g.issued = 0
		})
	}
	for _, keys := range [][]string{
		{"githubAppBaseURL", g.url, "githubAppInstallationID", "42"},
		{"githubAppBaseURL", g.url, "githubAppInstallationOwner", "ada"},
		{"githubAppBaseURL", g.url, "githubAppID", "", "githubAppClientID", "7"},
		{"githubAppBaseURL", g.url, "username", "git"},
		{"githubAppEnterpriseBaseUrl", g.url + "/"},
	} {
		f.SetRemote(g.remote(f, keys...))
		push(1)
	}
	push(0)

	// A revoked token is replaced within the call, and one that is about to expire before each.
	g.with(func() { g.valid, g.lifetime = "", time.Minute })
	push(2)

	for words, keys := range map[string][]string{
		"could not be decoded": {"githubAppBaseURL", g.url, "githubAppID", "8"},
		"404":                  {"githubAppBaseURL", g.url, "githubAppInstallationID", "43"},
	} {
		f.SetRemote(g.remote(f, keys...))
		_, err := f.Fetch(t.Context())
		if wantError(t, err, words, "githubAppID"); !errors.Is(err, ErrDenied) {
			t.Errorf("%v is no denial", err)
		}
	}

	plain := g.remote(f, "githubAppBaseURL", g.url)
	plain.URL, plain.AllowPlainHTTP = must(ParseURL("https://example.org/ada/shop"))(t), false
	wantError(t, plain.Validate(), "plain http")
}
