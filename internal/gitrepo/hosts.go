package gitrepo

import (
	"net/url"
	"slices"
	"strings"
	"time"
)

// PushGap is the time to leave between pushes to the repository, so as to keep within what its host asks: six a
// minute on GitHub. The other large hosts allow ten a second or more, or ask for a pause when they want one.
func (u URL) PushGap() time.Duration {
	if strings.HasPrefix(u.Repository(), "github.com/") || strings.HasSuffix(u.host, ".ghe.com") {
		return time.Minute / 6
	}
	return 0
}

// hostedRepository joins a server and a clean path. The large hosts ignore the
// case of a path, and have other servers for SSH.
func hostedRepository(authority, name string) string {
	lower := strings.ToLower(name)
	switch authority {
	case "github.com", "www.github.com", "ssh.github.com", "ssh.github.com:443":
		return "github.com" + lower
	case "gitlab.com", "altssh.gitlab.com:443":
		return "gitlab.com" + lower
	case "bitbucket.org", "altssh.bitbucket.org:443":
		return "bitbucket.org" + lower
	case "dev.azure.com":
		return azureRepository(lower)
	case "ssh.dev.azure.com", "vs-ssh.visualstudio.com":
		// In the form that has no scheme, a project's name is still escaped.
		if plain, err := url.PathUnescape(name); err == nil {
			lower = strings.ToLower(plain)
		}
		return azureRepository(trimFolder(lower, "/v3"))
	}
	if organization, found := strings.CutSuffix(authority, ".visualstudio.com"); found {
		return azureRepository("/" + organization + trimFolder(lower, "/defaultcollection"))
	}
	return authority + name
}

func trimFolder(name, folder string) string {
	if strings.HasPrefix(name, folder+"/") {
		return name[len(folder):]
	}
	return name
}

// azureRepository takes /organization/project/_git/name. SSH leaves out _git,
// and a project can be left out if the repository has its name.
func azureRepository(name string) string {
	parts := slices.DeleteFunc(strings.Split(strings.TrimPrefix(name, "/"), "/"), func(part string) bool { return part == "_git" })
	if len(parts) == 2 {
		parts = append(parts, parts[1])
	}
	if len(parts) == 3 {
		parts = slices.Insert(parts, 2, "_git")
	}
	return "dev.azure.com/" + strings.Join(parts, "/")
}
