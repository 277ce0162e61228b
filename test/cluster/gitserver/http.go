package gitserver

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// route passes a request through its repository's interceptor, then the
// access check, then git.
func (s *Server) route(w http.ResponseWriter, req *http.Request) {
	repo, endpoint := s.resolve(req.URL.Path)
	if repo == nil {
		http.Error(w, "Repository not found.", http.StatusNotFound)
		return
	}
	next := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if s.authorize(w, req) && s.checkMultiAck(w, req) {
			s.backend(w, req, repo.path+endpoint)
		}
	})
	if intercept := repo.interceptor(); intercept != nil {
		intercept(w, req, next)
		return
	}
	next(w, req)
}

func (s *Server) resolve(path string) (repo *Repo, endpoint string) {
	for _, endpoint := range []string{"/info/refs", "/" + uploadPack, "/" + receivePack} {
		if name, ok := strings.CutSuffix(path, endpoint); ok {
			return s.find(name), endpoint
		}
	}
	return nil, ""
}

func (s *Server) authorize(w http.ResponseWriter, req *http.Request) bool {
	o := s.options
	user, password, _ := req.BasicAuth()
	switch {
	case o.Username == "" && o.ReadOnlyUsername == "" && o.BearerToken == "",
		o.Username != "" && user == o.Username && password == o.Password,
		o.BearerToken != "" && req.Header.Get("Authorization") == "Bearer "+o.BearerToken:
		return true
	case o.ReadOnlyUsername != "" && user == o.ReadOnlyUsername && password == o.ReadOnlyPassword:
		if strings.HasSuffix(req.URL.Path, receivePack) || req.URL.Query().Get("service") == receivePack {
			http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
			return false
		}
		return true
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
	http.Error(w, "Invalid username or password.", http.StatusUnauthorized)
	return false
}

func (s *Server) checkMultiAck(w http.ResponseWriter, req *http.Request) bool {
	if !s.options.RequireMultiAck {
		return true
	}
	req.Header.Del("Git-Protocol") // version 2 has no such capability
	if !strings.HasSuffix(req.URL.Path, uploadPack) {
		return true
	}
	body, err := plainBody(req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return false
	}
	if firstWant, _, _ := bytes.Cut(body, []byte("\n")); !bytes.Contains(firstWant, []byte(" multi_ack")) {
		http.Error(w, "Clients must support multi-ack.", http.StatusBadRequest)
		return false
	}
	req.Header.Del("Content-Encoding")
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return true
}

func plainBody(req *http.Request) ([]byte, error) {
	if req.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(req.Body)
	}
	body, err := gzip.NewReader(req.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

// backend runs git http-backend. net/http/cgi would refuse the chunked bodies
// in which git sends large pushes.
func (s *Server) backend(w http.ResponseWriter, req *http.Request, path string) {
	if !s.enter() {
		http.Error(w, "Shutting down.", http.StatusServiceUnavailable)
		return
	}
	defer s.running.Done()
	// git writes its header before it has read the request.
	_ = http.NewResponseController(w).EnableFullDuplex()

	cmd := git(s.ctx, s.dir, "http-backend")
	cmd.Env = append(cmd.Env,
		"GIT_PROJECT_ROOT="+s.dir,
		"GIT_HTTP_EXPORT_ALL=1",
		"PATH_INFO="+path,
		"REQUEST_METHOD="+req.Method,
		"QUERY_STRING="+req.URL.RawQuery,
		"CONTENT_TYPE="+req.Header.Get("Content-Type"),
		"HTTP_CONTENT_ENCODING="+req.Header.Get("Content-Encoding"),
		"GIT_PROTOCOL="+req.Header.Get("Git-Protocol"),
	)
	cmd.Stdin = req.Body
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	relay(w, bufio.NewReader(stdout))
	// A client that hangs up does not stop a push, as on a real host.
	_, _ = io.Copy(io.Discard, stdout)
	_ = cmd.Wait() // git has told the client of any failure
}

// relay turns a CGI program's output into a response.
func relay(w http.ResponseWriter, out *bufio.Reader) {
	header, err := textproto.NewReader(out).ReadMIMEHeader()
	if err != nil {
		http.Error(w, "git http-backend: "+err.Error(), http.StatusInternalServerError)
		return
	}
	code, _, _ := strings.Cut(header.Get("Status"), " ")
	status, err := strconv.Atoi(code)
	if err != nil {
		status = http.StatusOK
	}
	header.Del("Status")
	maps.Copy(w.Header(), header)
	w.WriteHeader(status)
	_, _ = io.Copy(flusher{w}, out)
}

// flusher sends each write at once, so that git's keep-alives arrive.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	_ = http.NewResponseController(f.w).Flush()
	return n, err
}
