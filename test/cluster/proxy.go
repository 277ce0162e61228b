package cluster

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"

	"k8s.io/client-go/rest"
)

// Proxy stands between a client and the API server, so that a test can delay,
// fail or observe requests. Its clients need no credentials, and act as the
// administrator.
type Proxy struct {
	// Config reaches the cluster through the proxy, with no rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file that does the same.
	Kubeconfig string

	server   *http.Server
	upstream http.Handler

	mu           sync.Mutex
	intercept    func(w http.ResponseWriter, r *http.Request, next http.Handler)
	watches      context.Context // ends the watches that began under it
	closeWatches context.CancelFunc
}

// StartProxy starts a proxy on loopback. Close it before the cluster stops.
func (c *Cluster) StartProxy() (*Proxy, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(c.Config)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Config: &rest.Config{Host: "http://" + listener.Addr().String(), QPS: noRateLimit},
		upstream: &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(target)
				// Interceptors get to read plain bodies.
				r.Out.Header.Del("Accept-Encoding")
			},
			Transport:     transport,
			FlushInterval: -1,
			// Broken streams are what the proxy is for.
			ErrorLog: log.New(io.Discard, "", 0),
			// A client must see an unreachable server as one, not as a 502.
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		},
	}
	if p.Kubeconfig, err = c.WriteKubeconfig(p.Config); err != nil {
		_ = listener.Close()
		return nil, err
	}
	p.watches, p.closeWatches = context.WithCancel(context.Background())
	p.server = &http.Server{Handler: http.HandlerFunc(p.serve)}
	go func() { _ = p.server.Serve(listener) }()
	return p, nil
}

// Intercept passes every later request to handle, which may answer it or call
// next to forward it. Calls are concurrent. Nil forwards everything again.
//
// Call next on the request's own goroutine: it aborts a broken stream by
// panicking with [http.ErrAbortHandler].
func (p *Proxy) Intercept(handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = handle
}

// CloseWatches cuts every open watch, as a lost connection would. New watches
// are served as usual.
func (p *Proxy) CloseWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeWatches()
	p.watches, p.closeWatches = context.WithCancel(context.Background())
}

// Close stops listening and cuts every open request.
func (p *Proxy) Close() {
	_ = p.server.Close()
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	intercept, watches := p.intercept, p.watches
	p.mu.Unlock()

	if watch, _ := strconv.ParseBool(r.URL.Query().Get("watch")); watch {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(watches, cancel)()
		r = r.WithContext(ctx)
	}
	if intercept == nil {
		p.upstream.ServeHTTP(w, r)
		return
	}
	intercept(w, r, p.upstream)
}
