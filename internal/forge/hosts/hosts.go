// Package hosts finds the API of a repository's host.
package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/forge/gitea"
	"backflow.dev/backflow/internal/forge/github"
	"backflow.dev/backflow/internal/forge/gitlab"
	"backflow.dev/backflow/internal/gitrepo"
)

const (
	providerGitHub = "github"
	providerGitLab = "gitlab"
	providerGitea  = "gitea"
)

// Config says where pull requests go. Configs can be compared with ==.
type Config struct {
	// Provider is github, gitlab or gitea. It may be empty for a well-known host.
	Provider string
	// APIURL may be empty, and then follows from the remote's URL.
	APIURL string
	// Remote has the branch that pull requests go into, and the credentials for the API.
	Remote gitrepo.Remote
}

// New does no I/O. Its errors name the field to change.
func New(c Config) (forge.Forge, error) {
	at, err := locate(c)
	if err != nil {
		return nil, err
	}
	switch at.provider {
	case providerGitHub:
		return github.New(c.Remote, at.api, at.path)
	case providerGitLab:
		return gitlab.New(c.Remote, at.api, at.path)
	}
	return gitea.New(c.Remote, at.api, at.path)
}

// location is an API, and the path by which that knows the repository.
type location struct {
	provider string
	api      *url.URL
	path     string
}

func locate(c Config) (location, error) {
	clone := c.Remote.URL
	known, knownAPI := wellKnown(clone.Host())
	provider := cmp.Or(c.Provider, known)
	suffix := map[string]string{providerGitHub: "/api/v3", providerGitLab: "/api/v4", providerGitea: "/api/v1"}[provider]
	segments := strings.Split(clone.Path(), "/")
	switch {
	case suffix == "":
		return location{}, fmt.Errorf("it is not known which API %s has; set spec.pullRequest.provider to github, gitlab or gitea (also for Forgejo)", clone.Host())
	case known != "" && provider != known:
		return location{}, fmt.Errorf("%s has the API of %s; remove spec.pullRequest.provider", clone.Host(), known)
	case len(segments) < 2:
		return location{}, errors.New("spec.url names no owner and repository; use the clone URL that the host shows")
	}

	// Only GitLab has nested groups. Elsewhere, what comes before the owner is the path of the instance.
	site, path := clone.Site(), clone.Path()
	if extra := len(segments) - 2; provider != providerGitLab && extra > 0 {
		path = strings.Join(segments[extra:], "/")
		if !clone.IsSSH() {
			site += (&url.URL{Path: "/" + strings.Join(segments[:extra], "/")}).EscapedPath()
		}
	}
	address := strings.TrimRight(cmp.Or(c.APIURL, knownAPI, site+suffix), "/")
	api, err := url.Parse(address)
	if err != nil || api.Hostname() == "" || api.User != nil || api.Scheme != "https" && api.Scheme != "http" || strings.ContainsAny(address, "?# ") {
		return location{}, fmt.Errorf("spec.pullRequest.apiURL is malformed; give an address such as https://git.example.org%s, with no user, password or query", suffix)
	}
	if provider == providerGitLab && !clone.IsSSH() {
		instance := strings.TrimSuffix(api.Path, suffix) + "/"
		if project, ok := strings.CutPrefix("/"+path, instance); ok && strings.Contains(project, "/") {
			path = project
		}
	}
	return location{provider, api, path}, nil
}

func wellKnown(host string) (provider, api string) {
	switch host {
	case "github.com", "www.github.com", "ssh.github.com":
		return providerGitHub, "https://api.github.com"
	case "gitlab.com", "altssh.gitlab.com":
		return providerGitLab, "https://gitlab.com/api/v4"
	case "codeberg.org", "gitea.com":
		return providerGitea, "https://" + host + "/api/v1"
	}
	if strings.HasSuffix(host, ".ghe.com") { // GitHub Enterprise Cloud with data residency
		return providerGitHub, "https://api." + host
	}
	return "", ""
}
