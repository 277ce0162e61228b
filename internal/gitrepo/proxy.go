package gitrepo

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

const schemeSOCKS = "socks5"

// proxySettings are those of an Argo CD Secret. The zero value leaves the choice to the environment.
type proxySettings struct{ url, except string }

func (p proxySettings) check() error {
	u, err := url.Parse(p.url)
	if p.url != "" && (err != nil || u.Host == "" || !slices.Contains([]string{schemeHTTP, schemeHTTPS, schemeSOCKS}, u.Scheme)) {
		return errors.New("the Secret's proxy is not an http, https or socks5 URL; correct it, or remove it")
	}
	return nil
}

// choose returns nil for a server that is reached directly.
func (p proxySettings) choose(server *url.URL) (*url.URL, error) {
	return (&httpproxy.Config{HTTPProxy: p.url, HTTPSProxy: p.url, NoProxy: p.except}).ProxyFunc()(server)
}

func (p proxySettings) forRequest(req *http.Request) (*url.URL, error) {
	if p.url == "" {
		return http.ProxyFromEnvironment(req)
	}
	return p.choose(req.URL)
}

// carriesSSH is false if the Secret names a proxy that cannot.
func (p proxySettings) carriesSSH() bool {
	return p.url == "" || strings.HasPrefix(p.url, schemeSOCKS+":")
}

// DialContext is for SSH. Unless the Secret names a proxy, it follows ALL_PROXY and NO_PROXY.
func (p proxySettings) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if p.url == "" {
		return proxy.Dial(ctx, network, address)
	}
	via, err := p.choose(&url.URL{Scheme: schemeHTTPS, Host: address})
	if err != nil || via == nil {
		return proxy.Direct.DialContext(ctx, network, address)
	}
	socks, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return socks.(dialer).DialContext(ctx, network, address) //nolint:forcetypeassert // SOCKS5 always returns one
}
