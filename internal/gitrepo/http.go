package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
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
	// base is the repository's URL after the last redirects.
	base string
}

// newHTTPTransport tells pause of each one that the server asks for.
func newHTTPTransport(remote Remote, pause func(time.Duration)) (transport, error) {
	client, err := newHTTPClient(remote.Credentials)
	if err != nil {
		return nil, err
	}
	if remote.network != nil {
		client.Transport = remote.network
	}
	client.Transport = pauseReporter{client.Transport, pause}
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
			Proxy:               c.proxy.forRequest,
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

func (t *httpTransport) open(ctx context.Context, s service, direct bool, alive func()) (exchange, error) {
	start := func() (exchange, error) {
		e := &httpExchange{ctx: ctx, transport: t, service: s, alive: alive, body: http.NoBody}
		if direct {
			return e, nil
		}
		if err := e.advertise(); err != nil {
			return nil, err
		}
		return e, nil
	}
	if t.login == nil {
		return start()
	}
	for {
		fresh, err := t.login.renew(ctx)
		if err != nil {
			return nil, err
		}
		e, err := start()
		if fresh || !errors.Is(err, ErrDenied) {
			return e, err
		}
		t.login.token = "" // it was revoked, or the App's permissions have changed
	}
}

// httpExchange is a GET for the advertisement and a POST for the request.
type httpExchange struct {
	ctx       context.Context
	transport *httpTransport
	service   service
	alive     func()
	body      io.ReadCloser
}

func (e *httpExchange) advertise() error {
	u := e.transport.remote.URL
	base := url.URL{Scheme: u.scheme, Host: u.authority(), Path: strings.TrimRight(u.path, "/")}
	if written, err := url.Parse(u.text); err == nil {
		base.RawPath = strings.TrimRight(written.EscapedPath(), "/")
	}
	req, err := http.NewRequestWithContext(e.ctx, http.MethodGet, base.String()+infoRefs+"?service="+string(e.service), nil)
	if err != nil {
		return err
	}
	final, err := e.do(req, "advertisement")
	if err == nil {
		final.RawQuery, final.User = "", nil
		e.transport.base = strings.TrimSuffix(final.String(), infoRefs)
	}
	return err
}

func (e *httpExchange) Read(p []byte) (int, error) { return e.body.Read(p) }

func (e *httpExchange) send(request net.Buffers) error {
	e.close()
	var begun atomic.Bool
	req, err := http.NewRequestWithContext(e.ctx, http.MethodPost, e.transport.base+"/"+string(e.service), nil)
	if err != nil {
		return err
	}
	// This lets net/http take another connection if the server has closed an idle one, and got nothing.
	req.GetBody = func() (io.ReadCloser, error) {
		return io.NopCloser(progressReader{new(slices.Clone(request)), func() { begun.Store(true); e.alive() }}), nil
	}
	req.Body, _ = req.GetBody()
	for _, block := range request {
		req.ContentLength += int64(len(block))
	}
	req.Header.Set("Content-Type", e.mediaType("request"))
	req.Header.Set("Accept", e.mediaType("result"))
	_, err = e.do(req, "result")
	if _, unanswered := errors.AsType[*url.Error](err); unanswered && !begun.Load() {
		return errors.Join(errUnsent, err)
	}
	return err
}

func (e *httpExchange) mediaType(part string) string {
	return "application/x-" + string(e.service) + "-" + part
}

// do returns the URL that has answered.
func (e *httpExchange) do(req *http.Request, answer string) (url.URL, error) {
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
		return url.URL{}, err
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
	}
	return *resp.Request.URL, err
}

// close reads the little that is left, so that the connection can be used again.
func (e *httpExchange) close() {
	_, _ = io.CopyN(io.Discard, e.body, 4<<10)
	_ = e.body.Close()
	e.body = http.NoBody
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
		kind, remedy = errThrottled, "make fewer requests, with a longer spec.interval or spec.commit.window"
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
