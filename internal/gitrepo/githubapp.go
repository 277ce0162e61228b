package gitrepo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	gitHubAPI = "https://api.github.com"
	// appTokenUser is the name that goes with an installation's token.
	appTokenUser = "x-access-token"
	// renewAhead keeps a token from expiring during a long push.
	renewAhead = 5 * time.Minute
	appRemedy  = "check githubAppID and githubAppPrivateKey, and that the App is installed on the repository with write access to its contents"
)

// gitHubApp is a GitHub App's login. The zero value is none.
type gitHubApp struct {
	id, key, baseURL string
	// Without an installation, it is the owner's, or else the repository's.
	installation, owner string
}

func parseGitHubApp(s *secretReader) gitHubApp {
	app := gitHubApp{id: s.word("githubAppID", "githubAppClientID"), key: s.text("githubAppPrivateKey")}
	if app != (gitHubApp{}) {
		app.installation, app.owner = s.word("githubAppInstallationID"), s.word("githubAppInstallationOwner")
		app.baseURL = cmp.Or(s.word("githubAppBaseURL", "githubAppEnterpriseBaseUrl"), gitHubAPI)
	}
	return app
}

func (a gitHubApp) check() error {
	if a == (gitHubApp{}) {
		return nil
	}
	if _, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(a.key)); err != nil {
		return errors.New("the Secret's githubAppPrivateKey is not an RSA key in PEM format; store the whole file that GitHub made for the GitHub App")
	}
	if a.id == "" {
		return errors.New("the Secret has no githubAppID or githubAppClientID; add the GitHub App's ID")
	}
	if _, err := strconv.ParseUint(a.installation, 10, 64); a.installation != "" && err != nil {
		return errors.New("the Secret's githubAppInstallationID is not a number; copy it from the address of the installation's settings")
	}
	if u, err := url.Parse(a.baseURL); err != nil || u.Host == "" || u.User != nil || u.Scheme != schemeHTTPS && u.Scheme != schemeHTTP {
		return errors.New("the Secret's githubAppBaseURL (or githubAppEnterpriseBaseUrl) is not an API's address, such as https://github.example.org/api/v3")
	}
	return nil
}

func (a gitHubApp) isPlainHTTP() bool { return strings.HasPrefix(strings.ToLower(a.baseURL), "http:") }

// appLogin trades an App's key for an installation's token, and keeps that while it lasts.
type appLogin struct {
	app        gitHubApp
	repository URL
	client     *http.Client

	token   string
	renewAt time.Time
}

// renew reports whether it had to get a new token.
func (l *appLogin) renew(ctx context.Context) (bool, error) {
	if l.token != "" && time.Now().Before(l.renewAt) {
		return false, nil
	}
	installation, err := l.installation(ctx)
	if err != nil {
		return false, err
	}
	var answer struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}
	if err := l.call(ctx, http.MethodPost, &answer, "app", "installations", installation, "access_tokens"); err != nil {
		return false, err
	}
	if answer.Token == "" {
		return false, failf(nil, "the GitHub API gave no token; check githubAppBaseURL")
	}
	l.token, l.renewAt = answer.Token, answer.ExpiresAt.Add(-renewAhead)
	return true, nil
}

func (l *appLogin) installation(ctx context.Context) (string, error) {
	if l.app.installation != "" {
		return l.app.installation, nil
	}
	var (
		answer struct {
			ID uint64 `json:"id"`
		}
		err error
	)
	if l.app.owner == "" {
		dir, name := path.Split(strings.TrimSuffix(strings.TrimRight(l.repository.path, "/"), ".git"))
		err = l.call(ctx, http.MethodGet, &answer, "repos", path.Base(dir), name, "installation")
	} else if err = l.call(ctx, http.MethodGet, &answer, "orgs", l.app.owner, "installation"); errors.Is(err, ErrDenied) {
		err = l.call(ctx, http.MethodGet, &answer, "users", l.app.owner, "installation")
	}
	return strconv.FormatUint(answer.ID, 10), err
}

// assertion is dated back, as GitHub advises against a clock that is ahead.
func (l *appLogin) assertion() (string, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(l.app.key))
	if err != nil {
		return "", err
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: l.app.id, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).SignedString(key)
}

// call asks the API as the App, and decodes the JSON of its answer.
func (l *appLogin) call(ctx context.Context, method string, answer any, segments ...string) error {
	address := strings.TrimRight(l.app.baseURL, "/")
	for _, segment := range segments {
		address += "/" + url.PathEscape(segment)
	}
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return err
	}
	assertion, err := l.assertion()
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+assertion)
	req.Header.Set("Accept", "application/vnd.github+json")
	req.Header.Set("User-Agent", agent)
	resp, err := l.client.Do(req)
	if err != nil {
		return explain(req.URL.Host, err)
	}
	defer resp.Body.Close()
	body := json.NewDecoder(io.LimitReader(resp.Body, 1<<20))
	if resp.StatusCode/100 != 2 {
		return appRefusal(resp, body)
	}
	if body.Decode(answer) != nil {
		return failf(nil, "%s did not answer as the GitHub API; check githubAppBaseURL", req.URL.Host)
	}
	return nil
}

func appRefusal(resp *http.Response, body *json.Decoder) error {
	host, code := resp.Request.URL.Host, resp.StatusCode
	if isThrottled(resp) || code >= http.StatusInternalServerError {
		return failf(nil, "%s gave the GitHub App no token: %d %s; check the server if this lasts", host, code, http.StatusText(code))
	}
	var problem struct {
		Message string `json:"message"`
	}
	_ = body.Decode(&problem) // the status alone will do
	return failf(ErrDenied, "%s gave the GitHub App no token: %d %s; %s", host, code, cmp.Or(tidy(problem.Message), http.StatusText(code)), appRemedy)
}
