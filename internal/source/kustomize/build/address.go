package build

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"

	"backflow.dev/backflow/internal/source/remote"
)

var (
	// kustomize downloads a webAddress wherever it expects a file, and clones a
	// gitAddress wherever it accepts a folder.
	webAddress = regexp.MustCompile(`(?i)^https?:`)
	gitAddress = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[:/])`)
	// gitServer has a scheme, a user and a host. Without a scheme, a colon may end the host.
	gitServer = regexp.MustCompile(`(?i)^(?:(https?://|ssh://)([a-z][a-z0-9-]*@)?(github\.com[:/]|[^/]+/)|([a-z][a-z0-9-]*@)([^/:]+[/:])|(github\.com[:/]))`)
)

func isAddress(ref string, folders bool) bool {
	return webAddress.MatchString(ref) || folders && gitAddress.MatchString(ref)
}

// base is a folder of another repository.
type base struct {
	// dir is clean and within the repository.
	url, dir, ref string
	// marked is set if the address has something that only a repository's would.
	marked bool
}

// parseBase reads an address as kustomize does, whose parser is internal. It takes no local repository.
func parseBase(address string) (b base, valid bool) {
	address, query, _ := strings.Cut(address, "?")
	if values, err := url.ParseQuery(query); err == nil {
		b.ref = cmp.Or(values.Get("ref"), values.Get("version"))
	}
	if strings.EqualFold(address[:min(len(address), len("git::"))], "git::") {
		address = address[len("git::"):]
	}
	found := gitServer.FindStringSubmatch(address)
	if found == nil {
		return base{}, false
	}
	scheme, user, host, rest := strings.ToLower(found[1]), found[2]+found[4], found[3]+found[5]+found[6], address[len(found[0]):]
	switch gitHub := strings.EqualFold(host[:len(host)-1], "github.com"); {
	case gitHub && (scheme == "ssh://" || user != ""):
		scheme, host = "", "github.com:"
	case gitHub:
		scheme, host = "https://", "github.com/"
	}
	repository, dir, marked := splitBase(rest)
	b.url, b.dir, b.marked = scheme+user+host+repository, path.Clean(strings.TrimLeft(dir, "/")), marked || b.ref != ""
	return b, repository != "" && !leaves(b.dir)
}

// splitBase finds where the repository's path ends: at a mark, or else after two segments.
func splitBase(whole string) (repository, dir string, marked bool) {
	if before, after, found := strings.Cut(whole, "_git/"); found {
		name, dir, _ := strings.Cut(after, "/")
		return before + "_git/" + name, dir, true
	}
	if repository, dir, found := strings.Cut(whole, "//"); found {
		return repository, dir, true
	}
	if repository, dir, found := strings.Cut(whole, ".git"); found {
		return repository + ".git", dir, true
	}
	owner, after, found := strings.Cut(whole, "/")
	if !found {
		return "", "", false
	}
	name, dir, _ := strings.Cut(after, "/")
	return owner + "/" + name, dir, false
}

// leaves reports whether a clean path leads out of its repository.
func leaves(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

// show returns the address of a path in the repository, without credentials.
func (b base) show(name string) string {
	shown := remote.WithoutCredentials(b.url)
	if name != "." {
		shown += "//" + name
	}
	if b.ref != "" {
		shown += "?ref=" + b.ref
	}
	return shown
}
