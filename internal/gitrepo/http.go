package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const infoRefs = "/info/refs"

// httpTransport speaks smart HTTP. It stays on HTTP/1.1, where giving up on a
// request also discards the connection that it hung on.
type httpTransport struct {
	remote Remote
	client *http.Client
	// login is nil unless the credentials are a GitHub App's.
	login *appLogin
}

func newHTTPTransport(remote Remote) (transport, error) {
	client, err := newHTTPClient(remote.Credentials)
	if err != nil {
		return nil, err
	}
	if remote.network != nil {
		client.Transport = remote.network
	}
	t := &httpTransport{remote: remote, client: client}
	if app := remote.Credentials.app; app != (gitHubApp{}) {
		t.login = &appLogin{app: app, repository: remote.URL, client: client}
	}
	return t, nil
}

func newHTTPClient(c Credentials) (*http.Client, error) {
	config, err := c.TLSConfig()
	if err != nil {
		return nil, err
	}
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     config,
			TLSHandshakeTimeout: time.Minute, // a dial outlives the request that began it
			IdleConnTimeout:     90 * time.Second,
		},
	}, nil
}

// checkRedirect follows a repository that moved within its server, or from
// http to https. Anywhere else would be shown our credentials.
func checkRedirect(next *http.Request, via []*http.Request) error {
	const maxRedirects = 5
	from, to := via[len(via)-1].URL, next.URL
	upgrade := to.Scheme == schemeHTTPS && from.Port() == "" && to.Port() == ""
	sameHost := strings.EqualFold(from.Hostname(), to.Hostname())
	samePort := from.Scheme == to.Scheme && portOf(from) == portOf(to)
	switch {
	case !sameHost || !samePort && !upgrade:
		return failf(errRejected, "%s redirects to %s://%s, which is not followed; if the repository moved, put its new URL in spec.url, or else check the credentials",
			from.Host, to.Scheme, to.Host)
	case via[0].Method != http.MethodGet || len(via) > maxRedirects:
		return failf(errRejected, "%s keeps redirecting; put the repository's current clone URL in spec.url", from.Host)
	}
	return nil
}

func portOf(u *url.URL) string { return cmp.Or(u.Port(), URL{scheme: u.Scheme}.defaultPort()) }

func (t *httpTransport) close() { t.client.CloseIdleConnections() }

func (t *httpTransport) open(ctx context.Context, s service, alive func()) (exchange, error) {
	if t.login == nil {
		return t.advertise(ctx, s, alive)
	}
	for {
		fresh, err := t.login.renew(ctx)
		if err != nil {
			return nil, err
		}
		e, err := t.advertise(ctx, s, alive)
		if fresh || !errors.Is(err, ErrDenied) {
			return e, err
		}
		t.login.token = "" // it was revoked, or the App's permissions have changed
	}
}

func (t *httpTransport) advertise(ctx context.Context, s service, alive func()) (exchange, error) {
	u := t.remote.URL
	base := url.URL{Scheme: u.scheme, Host: u.authority(), Path: strings.TrimRight(u.path, "/")}
	if written, err := url.Parse(u.text); err == nil {
		base.RawPath = strings.TrimRight(written.EscapedPath(), "/")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base.String()+infoRefs+"?service="+string(s), nil)
	if err != nil {
		return nil, err
	}
	e := &httpExchange{ctx: ctx, transport: t, service: s, alive: alive}
	if err := e.do(req, "advertisement"); err != nil {
		return nil, err
	}
	return e, nil
}

// httpExchange is a GET for the advertisement and a POST for the request.
type httpExchange struct {
	ctx       context.Context
	transport *httpTransport
	service   service
	alive     func()
	base      string // the repository's URL after redirects
	body      io.ReadCloser
}

func (e *httpExchange) Read(p []byte) (int, error) { return e.body.Read(p) }

func (e *httpExchange) send(request net.Buffers) error {
	e.close()
	body := progressReader{&request, e.alive}
	req, err := http.NewRequestWithContext(e.ctx, http.MethodPost, e.base+"/"+string(e.service), body)
	if err != nil {
		return err
	}
	for _, block := range request {
		req.ContentLength += int64(len(block))
	}
	req.Header.Set("Content-Type", e.mediaType("request"))
	req.Header.Set("Accept", e.mediaType("result"))
	return e.do(req, "result")
}

func (e *httpExchange) mediaType(part string) string {
	return "application/x-" + string(e.service) + "-" + part
}

func (e *httpExchange) do(req *http.Request, answer string) error {
	remote := e.transport.remote
	// Some hosts serve the smart protocol only to agents that begin with git/.
	req.Header.Set("User-Agent", "git/2.0 ("+agent+")")
	switch c := remote.Credentials; {
	case e.transport.login != nil:
		req.SetBasicAuth(appTokenUser, e.transport.login.token)
	case c.bearerToken != "":
		req.Header.Set("Authorization", "Bearer "+c.bearerToken)
	case c.hasHTTPAuth():
		req.SetBasicAuth(cmp.Or(c.username, remote.URL.user, "git"), c.password)
	}
	resp, err := e.transport.client.Do(req) //nolint:bodyclose // closed by e.close
	if err != nil {
		return err
	}
	e.body = resp.Body
	switch {
	case resp.StatusCode != http.StatusOK:
		err = statusError(remote, resp)
	case !strings.HasPrefix(resp.Header.Get("Content-Type"), e.mediaType(answer)):
		err = failf(nil, "%s did not answer as a Git server; check that the URL is the repository's clone URL, and that no login page is in the way", remote.URL.authority())
	}
	if err != nil {
		e.close()
		return err
	}
	final := *resp.Request.URL
	final.RawQuery, final.User = "", nil
	e.base = strings.TrimSuffix(final.String(), infoRefs)
	return nil
}

// close reads the little that is left, so that the connection can be used again.
func (e *httpExchange) close() {
	_, _ = io.CopyN(io.Discard, e.body, 4<<10)
	_ = e.body.Close()
	e.body = http.NoBody
}

// isThrottled tells a rate limit from a denial, as GitHub answers 403 to both.
func isThrottled(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTooManyRequests ||
		resp.StatusCode == http.StatusForbidden && (resp.Header.Get("Retry-After") != "" || resp.Header.Get("X-Ratelimit-Remaining") == "0")
}

func statusError(remote Remote, resp *http.Response) error {
	code := resp.StatusCode
	var words transcript
	// The body of a server error tends to hold a request ID or a time.
	if code < http.StatusInternalServerError && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/plain") {
		_, _ = io.CopyN(&words, resp.Body, maxTranscript)
	}
	said := strings.TrimSpace(http.StatusText(code))
	if text := tidy(words.String()); text != "" {
		said += ": " + text
	}
	var kind error
	var remedy string
	switch {
	case isThrottled(resp):
		kind, remedy = errRejected, "make fewer requests, with a longer spec.interval or spec.commit.window"
	case code == http.StatusUnauthorized && !remote.Credentials.hasHTTPAuth():
		kind, remedy = ErrDenied, "it needs credentials: set spec.secretRef to a Secret with username and password"
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusNotFound,
		code == http.StatusNonAuthoritativeInfo: // Azure DevOps' login page
		kind, remedy = ErrDenied, accessRemedy
	case code == http.StatusRequestEntityTooLarge:
		kind, remedy = errRejected, "raise the limit on request size in the server or its proxy"
	case code < http.StatusInternalServerError:
		kind, remedy = errRejected, "check the URL and the server"
	default:
		remedy = "check the server if this lasts"
	}
	return failf(kind, "%s answered %d %s; %s", remote.URL.authority(), code, said, remedy)
}
