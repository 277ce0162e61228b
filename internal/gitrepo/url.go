package gitrepo

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"
)

const (
	schemeHTTP  = "http"
	schemeHTTPS = "https"
	schemeSSH   = "ssh"

	urlForms = "use https://host/path, ssh://git@host/path or git@host:path"
)

// URL is the address of a remote repository. It never holds a password.
type URL struct {
	text                           string
	scheme, user, host, port, path string // port is empty if it is the scheme's default
}

// ParseURL reads an https, http or ssh URL, or the form user@host:path.
// Its errors do not repeat the text, which may hold a password.
func ParseURL(text string) (URL, error) {
	if strings.ContainsFunc(text, unicode.IsControl) || text != strings.TrimSpace(text) {
		return URL{}, errors.New("the URL has a control character, or a space at one end; remove it")
	}
	parse := parseSCP
	if strings.Contains(text, "://") {
		parse = parseStandard
	}
	u, err := parse(text)
	if err != nil {
		return URL{}, err
	}
	u.text, u.host = text, strings.ToLower(u.host)
	switch {
	case u.host == "" || u.host[0] == '-' || strings.ContainsAny(u.host, " @"):
		return URL{}, errors.New("the URL has no valid host; " + urlForms)
	case u.IsSSH() && (strings.Trim(u.path, "/") == "" || u.path[0] == '-'):
		return URL{}, errors.New("the URL has no valid repository path; " + urlForms)
	}
	return u, nil
}

func errPasswordInURL() error {
	return errors.New("the URL holds a password; remove it, and put username and password in the Secret that spec.secretRef names")
}

func parseStandard(text string) (URL, error) {
	parsed, err := url.Parse(text)
	if err != nil {
		return URL{}, errors.New("the URL is malformed; " + urlForms + ", with no password and a number for any port")
	}
	u := URL{scheme: parsed.Scheme, user: parsed.User.Username(), host: parsed.Hostname(), path: parsed.Path}
	if u.defaultPort() == "" {
		return URL{}, fmt.Errorf("%s:// URLs are not supported; %s", u.scheme, urlForms)
	}
	if _, ok := parsed.User.Password(); ok {
		return URL{}, errPasswordInURL()
	}
	if strings.ContainsAny(text, "?#") {
		return URL{}, errors.New("the URL has a query or a fragment; give the repository's clone URL alone")
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), u.defaultPort()), 10, 16)
	if err != nil || port == 0 {
		return URL{}, errors.New("the URL's port is invalid; use one from 1 to 65535")
	}
	if digits := strconv.FormatUint(port, 10); digits != u.defaultPort() {
		u.port = digits
	}
	if u.IsSSH() && strings.HasPrefix(u.path, "/~") {
		u.path = u.path[1:]
	}
	return u, nil
}

// parseSCP reads [user@]host:path. Like git, it takes text with a slash before
// the first colon for a local path.
func parseSCP(text string) (URL, error) {
	u := URL{scheme: schemeSSH}
	head, _, _ := strings.Cut(text, "/")
	if at := strings.LastIndexByte(head, '@'); at >= 0 {
		u.user, text = text[:at], text[at+1:]
	}
	if strings.Contains(u.user, ":") {
		return URL{}, errPasswordInURL()
	}
	separator := ":"
	if rest, ok := strings.CutPrefix(text, "["); ok {
		text, separator = rest, "]:"
	}
	var ok bool
	u.host, u.path, ok = strings.Cut(text, separator)
	drive := u.user == "" && len(u.host) == 1
	if !ok || drive || strings.ContainsAny(u.host, `/\`) {
		return URL{}, errors.New("the URL has no scheme, and local paths are not supported; " + urlForms)
	}
	if u.user == "" && (strings.HasPrefix(u.path, ":") || u.host == "file" || u.host == schemeHTTP || u.host == schemeHTTPS) {
		return URL{}, errors.New("the URL is malformed; " + urlForms)
	}
	return u, nil
}

// Repository returns one key for all spellings of a repository. The scheme,
// the user, a default port, the host's case, a trailing slash and .git do not matter,
// nor do the further spellings that the large hosts take.
func (u URL) Repository() string {
	return hostedRepository(u.authority(), strings.TrimSuffix("/"+u.Path(), "/"))
}

// Host returns the host's name in lower case, without a port.
func (u URL) Host() string { return u.host }

// Site returns the scheme and server where the host's web pages are likely to be.
// For an SSH URL, that is https on the default port.
func (u URL) Site() string {
	if u.IsSSH() {
		u.scheme, u.port = schemeHTTPS, ""
	}
	return u.scheme + "://" + u.authority()
}

// Path returns the repository's path on its server, without .git or a slash at either end.
func (u URL) Path() string {
	return strings.Trim(strings.TrimSuffix(path.Clean("/"+u.path), ".git"), "/")
}

// IsSSH reports whether the repository is reached over SSH.
func (u URL) IsSSH() bool { return u.scheme == schemeSSH }

// String returns the URL as it was written.
func (u URL) String() string { return u.text }

func (u URL) defaultPort() string {
	switch u.scheme {
	case schemeHTTP:
		return "80"
	case schemeHTTPS:
		return "443"
	case schemeSSH:
		return "22"
	}
	return ""
}

// address is the host and port to dial.
func (u URL) address() string { return net.JoinHostPort(u.host, cmp.Or(u.port, u.defaultPort())) }

// authority is the host, with its port unless that is the default.
func (u URL) authority() string {
	return strings.TrimSuffix(net.JoinHostPort(u.host, u.port), ":")
}
