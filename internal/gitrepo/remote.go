package gitrepo

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const branchPrefix = "refs/heads/"

// Remote is a branch of a repository and the means to reach it. Remotes can
// be compared with ==.
type Remote struct {
	URL    URL
	Branch string
	// CreateFrom is the branch that a missing Branch starts from. If it is
	// empty, or the repository is, Branch starts with a root commit.
	CreateFrom  string
	Credentials Credentials
	// AllowPlainHTTP permits sending credentials without TLS.
	AllowPlainHTTP bool

	// ref and network are set only by FetchRef.
	ref     string
	network Network
}

// Validate reports what is wrong with r, as far as that shows without the
// network. Every network call checks it too.
func (r Remote) Validate() error {
	if r.URL == (URL{}) {
		return errors.New("the URL is empty; " + urlForms)
	}
	if err := CheckBranchName(r.Branch); err != nil {
		return err
	}
	if r.CreateFrom != "" {
		if err := CheckBranchName(r.CreateFrom); err != nil {
			return fmt.Errorf("createFrom: %w", err)
		}
	}
	c := r.Credentials
	switch {
	case r.URL.IsSSH() && c.sshKey == "":
		return errors.New("an SSH URL needs a private key; set spec.secretRef to a Secret with ssh-privatekey (or identity, or sshPrivateKey) and known_hosts")
	case r.URL.IsSSH() && !c.proxy.carriesSSH():
		return errors.New("the Secret's proxy cannot carry SSH; give a socks5:// one, remove it, or use an https URL")
	case r.URL.IsSSH():
		_, err := hostKeysFor(c.knownHosts, r.URL)
		return err
	case c.sshKey != "" && !c.hasHTTPAuth() && c.clientCert == "":
		return errors.New("the Secret holds an SSH key but the URL is not an SSH one; use an ssh:// URL, or add username and password to the Secret")
	case (r.URL.scheme == schemeHTTP && c.hasHTTPAuth() || c.app.isPlainHTTP()) && !r.AllowPlainHTTP:
		return errors.New("credentials would be sent over plain http; use an https URL, or set spec.insecure to true")
	}
	return nil
}

// CheckBranchName reports whether Git accepts name for a branch.
func CheckBranchName(name string) error {
	if strings.HasPrefix(name, "refs/") {
		return fmt.Errorf("branch %q is a full reference; give its short name, such as main", name)
	}
	if name == "HEAD" || len(name) > 1024 || plumbing.NewBranchReferenceName(name).Validate() != nil {
		return fmt.Errorf("%.100q is not a valid branch name; use one that git check-ref-format --branch accepts, such as main", name)
	}
	return nil
}
