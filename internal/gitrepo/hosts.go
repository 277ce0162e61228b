package gitrepo

import (
	"slices"
	"strings"
)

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
		// This form has no scheme, so a space in a project's name stays escaped.
		return azureRepository(strings.ReplaceAll(strings.TrimPrefix(lower, "/v3"), "%20", " "))
	}
	if organization, found := strings.CutSuffix(authority, ".visualstudio.com"); found {
		return azureRepository("/" + organization + strings.TrimPrefix(lower, "/defaultcollection"))
	}
	return authority + name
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
