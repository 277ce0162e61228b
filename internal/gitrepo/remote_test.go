package gitrepo

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestSpellingsOfARepositoryShareAKey(t *testing.T) {
	for key, spellings := range map[string][]string{
		"example.org/team/shop": {
			"https://example.org/team/shop", "HTTPS://bob@EXAMPLE.org:443/team/shop.git/", "http://example.org:080//team/shop/.git",
			"ssh://git@example.org:22/team/shop.git", "git@example.org:team/shop.git", "example.org:/team/shop",
		},
		"github.com/team/shop":     {"https://github.com/Team/Shop", "git@github.com:team/shop.git", "ssh://git@ssh.github.com:443/team/shop.git"},
		"gitlab.com/team/sub/shop": {"https://gitlab.com/Team/sub/shop.git", "ssh://git@altssh.gitlab.com:443/team/sub/shop"},
		"dev.azure.com/acme/web shop/_git/deploy": {
			"https://acme@dev.azure.com/Acme/Web%20Shop/_git/deploy", "git@ssh.dev.azure.com:v3/acme/Web%20Shop/deploy",
			"ssh://git@ssh.dev.azure.com/v3/acme/Web%20Shop/deploy", "acme@vs-ssh.visualstudio.com:v3/acme/Web%20Shop/deploy",
			"https://acme.visualstudio.com/DefaultCollection/Web%20Shop/_git/deploy",
		},
		"dev.azure.com/acme/shop/_git/shop":               {"https://dev.azure.com/acme/_git/shop", "git@ssh.dev.azure.com:v3/acme/shop/shop"},
		"dev.azure.com/acme/defaultcollections/_git/shop": {"https://acme.visualstudio.com/DefaultCollections/_git/shop"},
		"dev.azure.com/acme/café/_git/shop":               {"https://dev.azure.com/acme/Caf%C3%A9/_git/shop", "git@ssh.dev.azure.com:v3/acme/Caf%C3%A9/shop"},
		"example.org/team/Shop":                           {"https://example.org/team/Shop"},
		"example.org:2222/team/shop":                      {"ssh://example.org:2222/team/shop"},
		"[::1]/~bob/shop":                                 {"ssh://[::1]/~bob/shop", "git@[::1]:~bob/shop"},
	} {
		for _, text := range spellings {
			u := must(ParseURL(text))(t)
			equal(t, key, u.Repository())
			equal(t, text, u.String())
			equal(t, !strings.HasPrefix(strings.ToLower(text), "http"), u.IsSSH())
		}
	}
	equal(t, "example.org", must(ParseURL("ssh://git@Example.org:2222/shop"))(t).Host())
}

func TestBadURLsAreRefusedWithARemedy(t *testing.T) {
	for remedy, urls := range map[string][]string{
		"use https://": {
			"", "/srv/shop.git", "./a:b", "shop", `C:\shop`, "file:///srv/shop", "file:/srv/shop", "git://example.org/shop", "ext::sh -c x",
			"https:/example.org/shop", "https:///shop", "example.org/shop", "ssh://example.org", "git@example.org:", "git@example.org:-x",
			"ssh://-oProxyCommand=x/shop", "https://bob:hunter2/x@example.org/shop", "ssh://git@example.org:team/shop",
		},
		"spec.secretRef": {"https://bob:hunter2@example.org/shop", "ssh://bob:hunter2@example.org/shop", "bob:hunter2@example.org:shop"},
		"clone URL":      {"https://example.org/shop?token=hunter2", "https://example.org/shop#main"},
		"65535":          {"https://example.org:99999/shop"},
		"remove it":      {" https://example.org/shop", "git@example.org:shop\n"},
	} {
		for _, text := range urls {
			_, err := ParseURL(text)
			if err == nil || !strings.Contains(err.Error(), remedy) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("ParseURL(%q): %v, want %q and no password", text, err, remedy)
			}
		}
	}
}

func TestBranchNames(t *testing.T) {
	for _, name := range []string{"main", "team/é-1.2", "a@b"} {
		check(t, CheckBranchName(name))
	}
	for _, name := range []string{"", "HEAD", "refs/heads/main", "-a", "a b", "a..b", "a/", "a.lock", "a\n", "a\x00", "a@{1}", "a*"} {
		wantError(t, CheckBranchName(name), "such as main")
	}
}

func TestOnlyLineBreaksAtTheEndOfAValueAreDropped(t *testing.T) {
	for text, want := range map[string]string{"a b\r\n": "a b", "a\n\n": "a", "a \n": "a ", " a ": " a "} {
		equal(t, want, must(ParseCredentials(secret("password", text)))(t).password)
	}
	equal(t, "a", must(ParseCredentials(secret("bearerToken", "a\r\n", "unused", "\ufeff")))(t).bearerToken)
}

func TestMalformedValuesAreNamedAndNotRepaired(t *testing.T) {
	refused := func(err error, key, remedy string) {
		t.Helper()
		if wantError(t, err, key, remedy); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: the error holds the value: %v", key, err)
		}
	}
	for _, c := range []struct{ key, value, remedy string }{
		{"password", "\ufeffhunter2", "UTF-8 without"},
		{"caFile", "\ufeffhunter2", "UTF-8 without"},
		{"known_hosts", "\ufeff@revoked hunter2", "UTF-8 without"},
		{"known_hosts", "@hunter2 a b c", "ssh-keyscan"},
		{"password", "hunter2\n  \n", "value alone"},
		{"username", "\nhunter2", "value alone"},
		{"bearerToken", "hunter2 ", "value alone"},
		{"bearerToken", "hunter2\x00", "token alone"},
		{"githubAppID", " hunter2", "value alone"},
		{"identity", "ssh-ed25519 hunter2", "whole private key"},
	} {
		_, err := ParseCredentials(secret(c.key, c.value))
		refused(err, c.key, c.remedy)
	}
	_, err := ParseSigningKey(secret("git.asc", pgpPrivateKeyHeader, "passphrase", "\ufeffhunter2"))
	refused(err, "passphrase", "UTF-8 without")
	_, err = NewAPIClient(remoteAt(t, "https://example.org/shop", "password", "hunter2 "), API{}, func(next http.RoundTripper) http.RoundTripper { return next })
	refused(err, "password", "token alone")
}

func TestBadSecretsAreRefusedWithoutTheirValues(t *testing.T) {
	for key, words := range map[string]string{
		"identity": "private key", "ca.crt": "PEM", "tls.crt": "tls.key", "known_hosts": "ssh-keyscan",
		"bearerToken": "line break", "githubAppPrivateKey": "GitHub App", "token": "known key",
	} {
		_, err := ParseCredentials(secret(key, "hunter2\nhunter2"))
		if wantError(t, err, words); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: the error holds the value: %v", key, err)
		}
	}
	if c := must(ParseCredentials(secret("url", "https://example.org/shop", "type", "git")))(t); c != (Credentials{}) {
		t.Error("a Secret for a public repository is not anonymous")
	}
	remote := remoteAt(t, "git@example.org:shop", "password", "hunter2")
	if text := fmt.Sprintf("%v %+[1]v %#[1]v", remote); strings.Contains(text, "hunter2") {
		t.Errorf("a Remote prints as %s", text)
	}
	wantError(t, remote.Validate(), "ssh-privatekey")
}
