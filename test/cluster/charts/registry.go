package charts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

func manifestOf(config, archive []byte) []byte {
	descriptor := func(kind string, content []byte) string {
		return fmt.Sprintf(`{"mediaType":"application/vnd.cncf.helm.%s","digest":%q,"size":%d}`, kind, digest.FromBytes(content), len(content))
	}
	return fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s]}`,
		manifestType, descriptor("config.v1+json", config), descriptor("chart.content.v1.tar+gzip", archive))
}

func (c chart) tag() string { return strings.ReplaceAll(c.version, "+", "_") }

func (s *Server) validToken() string { return digest.FromString(s.password).Encoded() }

func (s *Server) token(w http.ResponseWriter, req *http.Request) {
	serve(w, req, "application/json", fmt.Appendf(nil, `{"token":%q}`, s.validToken()))
}

// challenged runs a handler under the lock, if the request has the token.
func (s *Server) challenged(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.username != "" && req.Header.Get("Authorization") != "Bearer "+s.validToken() {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="charts"`, req.Host))
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, req)
	}
}

func (s *Server) tags(w http.ResponseWriter, req *http.Request) {
	var tags []string
	for _, c := range s.current() {
		if c.name == req.PathValue("name") {
			tags = append(tags, c.tag())
		}
	}
	if slices.Sort(tags); tags == nil {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"name": "charts/" + req.PathValue("name"), "tags": tags})
}

func (s *Server) manifest(w http.ResponseWriter, req *http.Request) {
	for _, c := range s.charts {
		if ref := req.PathValue("reference"); c.name == req.PathValue("name") && (ref == c.tag() || ref == digest.FromBytes(c.manifest).String()) {
			serve(w, req, manifestType, c.manifest)
			return
		}
	}
	http.NotFound(w, req)
}

func (s *Server) blob(w http.ResponseWriter, req *http.Request) {
	for _, c := range s.charts {
		for _, content := range [][]byte{c.archive, c.config} {
			if req.PathValue("digest") == digest.FromBytes(content).String() {
				serve(w, req, "application/octet-stream", content)
				return
			}
		}
	}
	http.NotFound(w, req)
}
