package hosts

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestLocate(t *testing.T) {
	for _, c := range []struct{ url, provider, apiURL, want string }{
		{"https://github.com/acme/shop.git", "", "", "github https://api.github.com acme/shop"},
		{"ssh://git@ssh.github.com:443/acme/shop", "github", "", "github https://api.github.com acme/shop"},
		{"acme@acme.ghe.com:acme/shop.git", "", "", "github https://api.acme.ghe.com acme/shop"},
		{"ssh://git@example.org:2222/acme/shop.git", "github", "", "github https://example.org/api/v3 acme/shop"},
		{"git@gitlab.com:acme/sub/shop.git", "", "", "gitlab https://gitlab.com/api/v4 acme/sub/shop"},
		{"ssh://git@altssh.gitlab.com:443/acme/shop.git", "", "", "gitlab https://gitlab.com/api/v4 acme/shop"},
		{"https://example.org:8443/acme/sub/shop/", "gitlab", "", "gitlab https://example.org:8443/api/v4 acme/sub/shop"},
		{"https://example.org/lab/acme/sub/shop", "gitlab", "https://example.org/lab/api/v4/", "gitlab https://example.org/lab/api/v4 acme/sub/shop"},
		{"git@example.org:lab/sub/shop", "gitlab", "https://example.org/lab/api/v4", "gitlab https://example.org/lab/api/v4 lab/sub/shop"},
		{"git@codeberg.org:acme/shop.git", "", "", "gitea https://codeberg.org/api/v1 acme/shop"},
		{"https://gitea.com/acme/shop", "", "", "gitea https://gitea.com/api/v1 acme/shop"},
		{"http://user@[::1]:3000/code/tea/acme/shop.git", "gitea", "", "gitea http://[::1]:3000/code/tea/api/v1 acme/shop"},
		{"https://example.org/tea/acme/shop", "gitea", "http://gitea:3000/api/v1", "gitea http://gitea:3000/api/v1 acme/shop"},
	} {
		at, err := locate(Config{Provider: c.provider, APIURL: c.apiURL, Remote: remote(t, c.url, nil)})
		if got := fmt.Sprintf("%s %v %s", at.provider, at.api, at.path); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v, want %s", c.url, got, err, c.want)
		}
	}
}

func TestNewNamesWhatToChange(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	block, err := ssh.MarshalPrivateKey(key, "")
	locked, bad := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(token))
	if err := errors.Join(err, bad); err != nil {
		t.Fatal(err)
	}
	const shop = "https://example.org/acme/shop"
	good := map[string]string{"bearerToken": token}
	for _, c := range []struct {
		url, provider, apiURL string
		secret                map[string]string
		want                  string
	}{
		{shop, "", "", good, "set spec.pullRequest.provider"},
		{shop, "bitbucket", "", good, "set spec.pullRequest.provider"},
		{"https://github.com/acme/shop", "gitlab", "", good, "remove spec.pullRequest.provider"},
		{"https://example.org/shop", "gitea", "", good, "spec.url"},
		{shop, "gitea", "example.org/api/v1", good, "spec.pullRequest.apiURL"},
		{shop, "gitea", "https://bot:" + token + "@example.org", good, "spec.pullRequest.apiURL"},
		{shop, "gitea", "https://example.org?token=" + token, good, "spec.pullRequest.apiURL"},
		{shop, "gitea", "http://example.org/api/v1", good, "spec.insecure"},
		{"http://example.org/acme/shop", "gitea", "", good, "spec.insecure"},
		{shop, "gitea", "", nil, "spec.pullRequest.secretRef"},
		{shop, "gitea", "", map[string]string{"username": "bot"}, "spec.pullRequest.secretRef"},
		{shop, "github", "", map[string]string{"identity": string(pem.EncodeToMemory(block))}, "spec.pullRequest.secretRef"},
		{shop, "github", "", map[string]string{"identity": string(pem.EncodeToMemory(locked)), "username": "git", "password": token}, "spec.pullRequest.secretRef"},
	} {
		_, err := New(Config{Provider: c.provider, APIURL: c.apiURL, Remote: remote(t, c.url, c.secret)})
		wantError(t, err, false, c.want)
	}
}
