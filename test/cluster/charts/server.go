// Package charts serves Helm charts on loopback, from a chart repository and a read-only OCI registry, for tests.
package charts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"
)

// Server has each chart in both its repository and its registry, which share one port without TLS.
// It is safe for concurrent use.
type Server struct {
	// Host is 127.0.0.1:port, RepositoryURL is http://Host/repository, and RegistryURL is oci://Host/charts.
	Host, RepositoryURL, RegistryURL string

	t testing.TB

	mu                 sync.Mutex
	charts             []chart
	username, password string
	intercept          func(http.ResponseWriter, *http.Request, http.Handler)
}

type chart struct {
	name, version string
	// config is Chart.yaml as JSON.
	archive, config, manifest []byte
}

// Start serves no chart yet. The server stops with the test.
func Start(t testing.TB) *Server {
	s := &Server{t: t}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /repository/index.yaml", s.guarded(s.index))
	routes.HandleFunc("GET /repository/archives/{file}", s.guarded(s.archive))
	routes.HandleFunc("GET /token", s.guarded(s.token))
	routes.HandleFunc("GET /v2/{$}", s.challenged(func(http.ResponseWriter, *http.Request) {}))
	routes.HandleFunc("GET /v2/charts/{name}/tags/list", s.challenged(s.tags))
	routes.HandleFunc("GET /v2/charts/{name}/manifests/{reference}", s.challenged(s.manifest))
	routes.HandleFunc("GET /v2/charts/{name}/blobs/{digest}", s.challenged(s.blob))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil {
			routes.ServeHTTP(w, req)
			return
		}
		intercept(w, req, routes)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.Host = server.Listener.Addr().String()
	s.RepositoryURL, s.RegistryURL = server.URL+"/repository", "oci://"+s.Host+"/charts"
	return s
}

// Add publishes an archive, in place of any of the same name and version. It returns the digest of its OCI manifest.
func (s *Server) Add(archive []byte) string {
	s.t.Helper()
	config, err := describe(archive)
	var named struct{ Name, Version string }
	if err == nil {
		err = json.Unmarshal(config, &named)
	}
	if err != nil {
		s.t.Fatalf("reading the chart's Chart.yaml: %v", err)
	}
	c := chart{name: named.Name, version: named.Version, archive: archive, config: config, manifest: manifestOf(config, archive)}
	s.mu.Lock()
	defer s.mu.Unlock()
	// An earlier one stays, to be found by its digest.
	s.charts = slices.Insert(s.charts, 0, c)
	return digest.FromBytes(c.manifest).String()
}

// RequireLogin has the repository demand basic authentication, and the registry a token that is given for the same.
func (s *Server) RequireLogin(username, password string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.username, s.password = username, password
}

// Intercept has f handle every request, before the access check; next is the real server. A nil f clears it.
func (s *Server) Intercept(f func(w http.ResponseWriter, req *http.Request, next http.Handler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// guarded runs a handler under the lock, if the request has the password.
func (s *Server) guarded(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if username, password, _ := req.BasicAuth(); s.username != "" && (username != s.username || password != s.password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, req)
	}
}

func (c chart) file() string { return c.name + "-" + c.version + ".tgz" }

// current leaves out the charts that were replaced.
func (s *Server) current() (charts []chart) {
	for _, c := range s.charts {
		if !slices.ContainsFunc(charts, func(later chart) bool { return later.file() == c.file() }) {
			charts = append(charts, c)
		}
	}
	return charts
}

func (s *Server) index(w http.ResponseWriter, req *http.Request) {
	entries := map[string][]json.RawMessage{}
	for _, c := range s.current() {
		entries[c.name] = append(entries[c.name], fmt.Appendf(nil, `%s,"digest":%q,"urls":[%q]}`,
			strings.TrimSuffix(string(c.config), "}"), digest.FromBytes(c.archive).Encoded(), "archives/"+c.file()))
	}
	text, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "entries": entries})
	if err != nil {
		s.t.Errorf("writing the index: %v", err)
	}
	serve(w, req, "application/yaml", text)
}

func (s *Server) archive(w http.ResponseWriter, req *http.Request) {
	if i := slices.IndexFunc(s.charts, func(c chart) bool { return c.file() == req.PathValue("file") }); i >= 0 {
		serve(w, req, "application/gzip", s.charts[i].archive)
		return
	}
	http.NotFound(w, req)
}

func serve(w http.ResponseWriter, req *http.Request, mediaType string, content []byte) {
	sum := digest.FromBytes(content).String()
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", sum)
	w.Header().Set("ETag", `"`+sum+`"`)
	http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(content))
}
