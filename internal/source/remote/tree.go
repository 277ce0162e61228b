package remote

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
)

// Tree returns the files of another repository. Without credentials of its own, in Auth or
// in the URL, it tries the branch's if that is reached at the same server in the same way.
func (f *Fetcher) Tree(g Git) (Tree, error) {
	address, login := cutLogin(g.URL)
	u, err := gitrepo.ParseURL(address)
	if err != nil {
		return Tree{}, reword(err)
	}
	key, lifetime := request{kind: "tree", address: address, version: cmp.Or(g.Ref, "HEAD")}, mutable
	if _, err := gitrepo.ParseHash(g.Ref); err == nil {
		lifetime = forever
	}
	if len(g.Auth) == 0 {
		g.Auth = login
		if f != nil && login["password"] == nil {
			if home := f.home.Load(); u.Site() == home.URL.Site() && u.IsSSH() == home.URL.IsSSH() {
				key.home = gitrepo.Remote{Credentials: home.Credentials, AllowPlainHTTP: home.AllowPlainHTTP}
			}
		}
	}
	key.auth = g.Auth.sum()
	got, err := f.get(key, lifetime, func(ctx context.Context, via route, held item) (item, error) {
		own, err := g.Auth.credentials()
		if err != nil {
			return item{}, err
		}
		// Whoever paired these credentials with the URL has chosen its scheme.
		remote := gitrepo.Remote{Credentials: own, AllowPlainHTTP: true}
		if key.home.Credentials != (gitrepo.Credentials{}) {
			got, err := via.checkout(ctx, u, key.version, key.home, held)
			// The branch's token may be for its repository alone, while this one is public.
			if !u.IsSSH() && errors.Is(err, gitrepo.ErrDenied) {
				if got, err := via.checkout(ctx, u, key.version, remote, held); err == nil {
					return got, nil
				}
			}
			return got, reword(err)
		}
		if u.IsSSH() && len(g.Auth) == 0 {
			return item{}, failf("there is no SSH key for %s, as the branch's is only for its own host; use an https address", u.Host())
		}
		got, err := via.checkout(ctx, u, key.version, remote, held)
		return got, reword(err)
	})
	if err != nil {
		return Tree{}, err
	}
	return Tree{Files: got.tree, Commit: got.Digest}, nil
}

// cutLogin takes the user and the password out of an http or https URL. A token may stand as either.
func cutLogin(address string) (string, Auth) {
	u, err := parseWeb(address)
	if err != nil || u.User == nil {
		return address, nil
	}
	login := Auth{"username": []byte(u.User.Username())}
	if password, found := u.User.Password(); found {
		login["password"] = []byte(password)
	}
	u.User = nil
	return u.String(), login
}

func (r route) checkout(ctx context.Context, u gitrepo.URL, name string, remote gitrepo.Remote, held item) (item, error) {
	site, err := url.Parse(u.Site())
	if err != nil {
		return item{}, failure("the URL has no valid host; correct it")
	}
	if r.tls, err = remote.Credentials.TLSConfig(); err != nil {
		return item{}, err
	}
	r.origin, remote.URL = originOf(site), u
	tree, err := gitrepo.FetchRef(ctx, gitrepo.Ref{Remote: remote, Name: name, Network: &r, MaxBytes: maxTreeBytes}, held.tree)
	if errors.Is(err, context.DeadlineExceeded) {
		return item{}, explain(u.Host(), err)
	} else if err != nil {
		return item{}, err
	}
	return item{Blob: Blob{Digest: tree.Commit.String()}, tree: tree}, nil
}

// reword replaces the remedies that are meant for a GitBranch.
func reword(err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[failure](err); ok {
		return known
	}
	text := err.Error()
	if at := strings.LastIndex(text, "; "); at >= 0 && (strings.Contains(text[at:], "spec.") || strings.Contains(text[at:], "write access")) {
		text = text[:at] + "; check the address, and that the repository is public or the credentials may read it"
	}
	return failure(text)
}
