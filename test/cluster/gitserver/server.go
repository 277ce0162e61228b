// Package gitserver serves real Git repositories on loopback, over HTTP, HTTPS
// and SSH, for tests and the demo. It runs the git program, isolated from the
// user's configuration, and checks every pushed object with fsck.
package gitserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Options say how the HTTP server treats its clients. With no user and no
// token, anyone may read and push.
type Options struct {
	// Username and Password may read and push.
	Username, Password string
	// ReadOnlyUsername and ReadOnlyPassword may read; their pushes get 403.
	ReadOnlyUsername, ReadOnlyPassword string
	// BearerToken may read and push.
	BearerToken string
	// TLS serves HTTPS, with a certificate signed by Server.CA.
	TLS bool
	// RequireClientCert implies TLS, and admits only Server.ClientCert.
	RequireClientCert bool
	// RequireMultiAck refuses fetches that do not ask for multi_ack, as Azure DevOps does.
	RequireMultiAck bool
}

// Server is a running Git host. It is safe for concurrent use.
type Server struct {
	// URL is the root under which repositories are served, without a trailing slash.
	URL string

	dir         string
	options     Options
	pki         pki
	http        *http.Server
	connections atomic.Int64

	ctx     context.Context // ends at Close, and with it every git process
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	repos map[string]*Repo // by URL path, such as /shop.git
}

// Start serves the repositories that Create makes under dir.
func Start(dir string, o Options) (*Server, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, fmt.Errorf("install git to run the Git server: %w", err)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	s := &Server{dir: dir, options: o, repos: map[string]*Repo{}}
	secure := o.TLS || o.RequireClientCert
	if secure {
		if s.pki, err = newPKI(); err != nil {
			return nil, err
		}
	}
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	s.URL = "http://" + listener.Addr().String()
	if secure {
		s.URL = "https://" + listener.Addr().String()
		listener = tls.NewListener(listener, s.pki.serverConfig(o.RequireClientCert))
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.route),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return s.ctx },
		ErrorLog:          log.New(io.Discard, "", 0), // tests fail handshakes on purpose
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				s.connections.Add(1)
			}
		},
	}
	s.running.Go(func() { _ = s.http.Serve(listener) })
	return s, nil
}

func listen() (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
}

// Close stops the HTTP and SSH servers and waits for their git processes.
// The repositories stay on disk, and their methods keep working.
func (s *Server) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	err := s.http.Close()
	s.running.Wait()
	return err
}

// CA returns the PEM certificate that signed the server's, or nil without TLS.
func (s *Server) CA() []byte { return s.pki.caPEM }

// ClientCert returns the PEM certificate and key that RequireClientCert admits.
func (s *Server) ClientCert() (cert, key []byte) { return s.pki.clientPEM, s.pki.clientKeyPEM }

// Connections counts the HTTP and SSH connections accepted so far.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// Create makes an empty bare repository whose HEAD names master, at
// <URL>/<name>.git. Any initArgs are passed to git init.
func (s *Server) Create(name string, initArgs ...string) (*Repo, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("repository name %q must be a relative path", name)
	}
	path := "/" + name + ".git"
	r := &Repo{URL: s.URL + path, Dir: filepath.Join(s.dir, path), path: path}
	if err := os.MkdirAll(filepath.Dir(r.Dir), 0o750); err != nil {
		return nil, err
	}
	if err := os.Mkdir(r.Dir, 0o750); err != nil {
		return nil, fmt.Errorf("create repository %s: %w", name, err)
	}
	if err := r.init(initArgs); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repos[path] = r
	return r, nil
}

// find returns the repository at a URL path, with or without .git, or nil.
func (s *Server) find(path string) *Repo {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.repos[path]; r != nil {
		return r
	}
	return s.repos[path+".git"]
}

// enter registers work that Close waits for. It reports false after Close.
func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}
