// Package admission is the operator's two admission webhooks, which keep themselves
// registered with the API server. Neither denies a write, and both fail open.
//
// The validating one sees everybody's writes. It fills the ledger of authors, and warns a
// person whose write will not simply be committed. The mutating one sees only the
// appliers' writes, and keeps them from undoing edits that they have yet to get from Git.
//
// A review may reach any replica, and only the leader knows the targets, so the
// others ask that. They find and trust each other through one Secret.
package admission

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"backflow.dev/backflow/internal/author"
)

const (
	// These are the longest that the API server lets a write wait for the validating and the mutating webhook.
	reviewTimeout = 2 * time.Second
	keepTimeout   = 5 * time.Second
	// keepTime is how much of that the leader may use.
	keepTime   = keepTimeout - time.Second
	apiTimeout = 10 * time.Second
	// recheck is how often the Secret and the configuration are read, if nothing is heard.
	recheck = 15 * time.Second
	retry   = time.Second
)

// Options configure a server.
type Options struct {
	// Name is that of both webhook configurations, and of the Secret and
	// the Service in Namespace. Each shard needs its own.
	Name, Namespace string
	// BindAddress is where to listen.
	BindAddress string
	// URL, if not nil, is how the API server reaches the webhook, in place of the Service.
	URL *url.URL
	// ReplicaHost is how the other replicas reach this one. It is empty if there are none.
	ReplicaHost string
	// CertDir, if set, holds tls.crt, tls.key and perhaps ca.crt, and no certificate is issued.
	CertDir string
	// ClientCAFile, if set, must vouch for a caller, under one of ClientNames.
	ClientCAFile string
	ClientNames  []string

	// KeepEdits turns the mutating webhook on.
	KeepEdits bool

	Targets *Targets
	Mapping author.Mapping
	Ledger  *author.Ledger
	Reviews prometheus.Counter
	Log     logr.Logger
}

// host is the name that the certificate must have.
func (o Options) host() string {
	if o.URL != nil {
		return o.URL.Hostname()
	}
	return o.Name + "." + o.Namespace + ".svc"
}

// Server is one replica's webhook.
type Server struct {
	options Options
	client  kubernetes.Interface
	http    *http.Server
	peers   *peers

	// credentials is nil until the Secret has been read.
	credentials atomic.Pointer[credentials]
	// connected is set once the other replicas are known. No review is taken before.
	connected atomic.Bool
	// leads is set for good, since a process that loses the lead ends.
	leads atomic.Bool
	// secretChanged and credentialsChanged each wake one loop.
	secretChanged, credentialsChanged signal
	warnOfCaller                      sync.Once

	stopSharing context.CancelFunc
	sharing     sync.WaitGroup
}

// Start listens, and serves until Stop is called. It does not wait for the API server.
func Start(config *rest.Config, options Options) (*Server, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	s := &Server{options: options, client: client, secretChanged: newSignal(), credentialsChanged: newSignal()}
	tlsConfig, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", options.BindAddress)
	if err != nil {
		return nil, fmt.Errorf("starting the webhook: %w", err)
	}
	s.peers = newPeers(s, listener.Addr())

	mux := http.NewServeMux()
	mux.HandleFunc("POST "+reviewPath+"{token}", s.serveReviews(s.observe))
	mux.HandleFunc("POST "+keepPath+"{token}", s.serveReviews(s.amend))
	mux.HandleFunc("POST "+peerPath, s.peers.serve)
	s.http = &http.Server{
		Handler: s.logPanics(mux), ReadTimeout: apiTimeout, WriteTimeout: apiTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(options.Log.V(1)), slog.LevelInfo),
	}
	go func() {
		if err := s.http.Serve(tls.NewListener(listener, tlsConfig)); !errors.Is(err, http.ErrServerClosed) {
			options.Log.Error(err, "The webhook has stopped; edits land under the committer, and are not kept live")
		}
	}()

	ctx, cancel := context.WithCancel(context.Background())
	s.stopSharing = cancel
	s.sharing.Go(func() { s.watchSecret(ctx) })
	s.sharing.Go(func() { s.repeat(ctx, s.share, s.secretChanged, nil) })
	return s, nil
}

// logPanics keeps one from being lost among failed handshakes, which the server logs in the same way. The write goes through.
func (s *Server) logPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				s.options.Log.Error(fmt.Errorf("%v", cause), "A review failed, which is a bug in Backflow", "stack", string(debug.Stack()))
				w.WriteHeader(http.StatusInternalServerError)
			}
		}()
		next.ServeHTTP(w, r)
	})
}

func (s *Server) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if c := s.credentials.Load(); c != nil {
			return &c.certificate, nil
		}
		return nil, errors.New("there is no certificate yet")
	}}
	if dir := s.options.CertDir; dir != "" {
		if _, err := readIdentity(dir, s.options.host()); err != nil {
			return nil, err
		}
	}
	if file := s.options.ClientCAFile; file != "" {
		pem, err := os.ReadFile(file)
		var authorities *x509.CertPool
		if err == nil {
			authorities, err = certutil.NewPoolFromBytes(pem)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the authority of the API server's client certificate from %s: %w", file, err)
		}
		// The other replicas have none.
		config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, authorities
	}
	return config, nil
}

// Ready is a readiness check.
func (s *Server) Ready(*http.Request) error {
	if !s.connected.Load() {
		return fmt.Errorf("the Secret %s/%s has not been read yet", s.options.Namespace, s.options.Name)
	}
	return nil
}

// Stop tells the other replicas, and finishes the reviews under way.
func (s *Server) Stop() {
	s.stopSharing()
	s.sharing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), reviewTimeout)
	defer cancel()
	if err := errors.Join(s.leave(ctx), s.http.Shutdown(ctx)); err != nil {
		s.options.Log.Info("The webhook did not stop in good order", "cause", err.Error())
	}
	defer context.AfterFunc(ctx, func() { s.peers.connect(nil) })()
	s.peers.sending.Wait() // the next leader needs the last records
	s.peers.connect(nil)
}

// repeat runs a step until ctx ends: regularly, and when either channel receives.
// It logs an error once, however often it recurs.
func (s *Server) repeat(ctx context.Context, step func(context.Context) error, wake, wakeToo <-chan struct{}) {
	for logged := ""; ctx.Err() == nil; {
		stepCtx, cancel := context.WithTimeout(ctx, apiTimeout)
		err := step(stepCtx)
		cancel()
		pause := retry
		switch {
		case err == nil:
			logged, pause = "", recheck
		case err.Error() != logged && ctx.Err() == nil:
			logged = err.Error()
			s.options.Log.Error(err, "Until this is put right, edits may land under the committer, and may not be kept live")
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-wakeToo:
		case <-time.After(pause):
		}
	}
}

// signal receives after it was raised once or more.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
