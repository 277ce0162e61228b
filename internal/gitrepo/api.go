package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/crypto/ssh"
)

// API describes the JSON API of a repository's host.
type API struct {
	URL *url.URL
	// TakesPassword means that a user name and password are sent as such. Otherwise the password is a token.
	TakesPassword bool
	// TakesApp means that a GitHub App can log in.
	TakesApp bool
}

// APIClient sends requests with a remote's credentials, and follows no redirect
// to another server. It is not safe for concurrent use.
type APIClient struct {
	client *http.Client
	// login is nil unless the credentials are a GitHub App's, which have no scheme and secret.
	login          *appLogin
	scheme, secret string
	password       string
}

// NewAPIClient does no I/O. Every request, a GitHub App's login too, goes through the transport that wrap returns.
func NewAPIClient(remote Remote, api API, wrap func(http.RoundTripper) http.RoundTripper) (*APIClient, error) {
	c := remote.Credentials
	client, err := newHTTPClient(c)
	if err != nil {
		return nil, err
	}
	client.Transport = wrap(client.Transport)
	a := &APIClient{client: client, password: c.password}
	switch app := c.app; {
	case app != gitHubApp{} && api.TakesApp:
		if app.baseURL == gitHubAPI {
			app.baseURL = api.URL.String() // a token is good only where it was issued
		}
		a.login = &appLogin{app: app, repository: remote.URL, client: client}
	case c.bearerToken != "":
		a.scheme, a.secret = "Bearer", c.bearerToken
	case c.password == "" || !c.hasHTTPAuth() || c.hasPassphrase():
		return nil, errors.New("pull requests need a token for the host's API; set spec.pullRequest.secretRef to a Secret with one under bearerToken or password")
	case c.username != "" && api.TakesPassword:
		a.scheme, a.secret = "Basic", base64.StdEncoding.EncodeToString([]byte(c.username+":"+c.password))
	case strings.ContainsAny(c.password, " \t"):
		return nil, errors.New("the Secret's password has a space in it, and the host's API takes it as a token; store the token alone")
	default:
		a.scheme, a.secret = "Bearer", c.password
	}
	if (api.URL.Scheme == schemeHTTP || c.app.isPlainHTTP()) && !remote.AllowPlainHTTP {
		return nil, errors.New("credentials would be sent to the host's API over plain http; use https in spec.pullRequest.apiURL and in any githubAppBaseURL, or set spec.insecure to true")
	}
	return a, nil
}

// hasPassphrase reports whether the password unlocks the SSH key, and so is no server's to see.
func (c Credentials) hasPassphrase() bool {
	_, err := ssh.ParsePrivateKey([]byte(c.sshKey))
	_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
	return locked
}

// Do sends a request, whose body is JSON or empty. The text of an error is ready for users.
func (a *APIClient) Do(ctx context.Context, method, address string, body []byte) (*http.Response, error) {
	if a.login == nil {
		return a.send(ctx, method, address, body, a.scheme+" "+a.secret)
	}
	for {
		fresh, err := a.login.renew(ctx)
		if err != nil {
			return nil, err
		}
		resp, err := a.send(ctx, method, address, body, "Bearer "+a.login.token)
		if err != nil || fresh || resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
			return resp, err
		}
		_ = resp.Body.Close()
		a.login.token = "" // it was revoked, or the App's permissions have changed
	}
}

func (a *APIClient) send(ctx context.Context, method, address string, body []byte, authorization string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", authorization)
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", agent)
	if len(body) > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return nil, explain(req.URL.Host, err)
	}
	return resp, nil
}

// Quote makes one short printable line of the host's words, without the credentials, which some hosts repeat.
func (a *APIClient) Quote(words string) string {
	const maxLength = 300
	for _, secret := range []string{a.secret, strings.TrimSpace(a.password), cmp.Or(a.login, &appLogin{}).token} {
		if secret != "" {
			words = strings.ReplaceAll(words, secret, "***")
		}
	}
	return cut(tidy(words), maxLength)
}
