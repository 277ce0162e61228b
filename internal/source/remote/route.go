package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/proxy"
)

// route makes the connections of one fetch. Each is checked, wherever a redirect, an index or a registry has pointed it.
type route struct {
	policy  Policy
	outages *outages
	// trusted may be reached at any address.
	trusted string
	connect time.Duration
	// proxy is nil for a route that takes none.
	proxy func(*http.Request) (*url.URL, error)

	// origin is the only server that gets the authorization, and the client certificate of tls.
	origin, authorization string
	tls                   *tls.Config

	// archive is set to ask for a chart's file as Helm does. Some servers label a .tgz as gzip-encoded,
	// which Go would unpack, and some APIs describe a file unless the request accepts its bytes.
	archive bool
}

// login returns the route with credentials for the server of a URL.
func (r route) login(server *url.URL, a Auth) (route, error) {
	c, err := a.credentials()
	if err == nil {
		r.origin, r.authorization = originOf(server), a.header()
		r.tls, err = c.TLSConfig()
	}
	return r, err
}

func portOf(u *url.URL) string {
	if u.Scheme == "http" {
		return cmp.Or(u.Port(), "80")
	}
	return cmp.Or(u.Port(), "443")
}

func originOf(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(plainHost(u.Hostname()), portOf(u))
}

// DialContext is for SSH, which follows ALL_PROXY.
func (r route) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return proxy.FromEnvironmentUsing(firstHop{r, ctx, address}).Dial(network, address)
}

// firstHop connects to a server, or to the proxy that will.
type firstHop struct {
	route  route
	ctx    context.Context
	server string
}

func (h firstHop) Dial(network, address string) (net.Conn, error) {
	if address == h.server {
		return h.route.dial(h.ctx, network, address)
	}
	if err := h.route.checkByName(h.ctx, &url.URL{Host: h.server}); err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: h.route.connect}).DialContext(h.ctx, network, address)
	if err == nil {
		context.AfterFunc(h.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// dial checks the very address that it connects to, so that a name cannot change its address after the check.
func (r route) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	key := outage{address, r.trusted, r.connect}
	if !r.outages.has(key) {
		dialer := net.Dialer{Timeout: r.connect, Control: func(_, resolved string, _ syscall.RawConn) error {
			to, _ := netip.ParseAddrPort(resolved) // one that is invalid is not public
			return r.policy.check(r.trusted, host, port, to.Addr())
		}}
		conn, err := dialer.DialContext(ctx, network, address)
		if slow, ok := errors.AsType[net.Error](err); !ok || !slow.Timeout() || ctx.Err() != nil {
			return conn, err
		}
		r.outages.add(key)
	}
	return nil, failf("%s took no connection in %s; check the address, and any NetworkPolicy or firewall before it", address, r.connect)
}

// RoundTrip keeps no connection, since fetches are minutes apart.
func (r route) RoundTrip(req *http.Request) (*http.Response, error) {
	t := &http.Transport{DialContext: r.dial, DisableKeepAlives: true, TLSHandshakeTimeout: fetchTime, TLSClientConfig: r.tls.Clone()}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", cmp.Or(req.UserAgent(), "backflow"))
	if r.archive {
		t.DisableCompression = true
		req.Header.Set("Accept", "application/gzip,application/octet-stream")
	}
	switch own := originOf(req.URL) == r.origin; {
	case own && r.authorization != "":
		req.Header.Set("Authorization", r.authorization)
	case !own && r.tls != nil:
		t.TLSClientConfig.Certificates = nil
	}
	if r.proxy != nil {
		via, err := r.proxy(req)
		if via != nil {
			// The proxy is the administrator's choice, wherever it is.
			t.Proxy, t.DialContext = http.ProxyURL(via), (&net.Dialer{Timeout: r.connect}).DialContext
			err = r.checkByName(req.Context(), req.URL)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.RoundTrip(req)
}

// checkByName is for a host that a proxy will dial. All of its addresses must pass, and a name that has none must be listed.
func (r route) checkByName(ctx context.Context, u *url.URL) error {
	unlisted := r.policy.check(r.trusted, u.Hostname(), portOf(u), netip.Addr{})
	if unlisted == nil {
		return nil
	}
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	if len(ips) == 0 {
		return unlisted
	}
	for _, ip := range ips {
		if err := r.policy.check(r.trusted, u.Hostname(), portOf(u), ip); err != nil {
			return err
		}
	}
	return nil
}

func (r route) client() *http.Client {
	const maxRedirects = 10
	return &http.Client{Transport: r, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		first := via[0].URL
		if len(via) > maxRedirects {
			return failf("%s keeps redirecting; check the address", first.Host)
		}
		if first.Scheme == "https" && next.URL.Scheme != "https" {
			return failf("%s redirects to an address without TLS, which is not followed; use the final address", first.Host)
		}
		// Go would pass credentials on to other ports and to subdomains, and a query in the Referer.
		if next.Header.Del("Referer"); originOf(next.URL) != originOf(first) {
			if next.Header.Del("Authorization"); next.Method != http.MethodGet {
				return failf("%s redirects a login to another server, which is not followed; check the server", first.Host)
			}
		}
		return nil
	}}
}

type outage struct {
	address, trusted string
	patience         time.Duration
}

// outages are the servers that lately let a connection time out, so that many charts of one do not each wait for it.
type outages struct{ recent sync.Map }

func (o *outages) has(key outage) bool {
	_, found := o.recent.Load(key)
	return found
}

func (o *outages) add(key outage) {
	o.recent.Store(key, true)
	time.AfterFunc(time.Minute, func() { o.recent.Delete(key) })
}
