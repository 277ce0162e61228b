package remote

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"

	"backflow.dev/backflow/internal/gitrepo"
)

const dockerConfig = ".dockerconfigjson"

// Auth is the data of a Secret with credentials, under the keys that Flux uses. It may be nil.
type Auth map[string][]byte

func (a Auth) text(key string) string { return strings.TrimRight(string(a[key]), "\r\n") }

// sum is the same only for the same credentials.
func (a Auth) sum() (sum [sha256.Size]byte) {
	if len(a) > 0 {
		text, _ := json.Marshal(a) // bytes always encode
		sum = sha256.Sum256(text)
	}
	return sum
}

func (a Auth) credentials() (gitrepo.Credentials, error) {
	rest := maps.Clone(a)
	delete(rest, dockerConfig)
	c, err := gitrepo.ParseCredentials(rest)
	if err != nil {
		return c, failure(err.Error())
	}
	return c, nil
}

// header returns the value of Authorization, which may be empty.
func (a Auth) header() string {
	switch user, password := a.text("username"), a.text("password"); {
	case a.text("bearerToken") != "":
		return "Bearer " + a.text("bearerToken")
	case user+password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
	return ""
}

// login returns the credentials for a registry. A Docker configuration may have those of many.
func (a Auth) login(registry string) (auth.Credential, error) {
	if len(a[dockerConfig]) == 0 {
		return auth.Credential{Username: a.text("username"), Password: a.text("password"), AccessToken: a.text("bearerToken")}, nil
	}
	var config struct {
		Auths map[string]struct {
			Username, Password, IdentityToken, RegistryToken string
			Auth                                             []byte
		}
	}
	if json.Unmarshal(a[dockerConfig], &config) != nil {
		return auth.Credential{}, failf("the Secret's %s is not valid; make it with kubectl create secret docker-registry", dockerConfig)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Auths)) {
		if entry := config.Auths[name]; registryOf(name) == registryOf(registry) {
			user, password, _ := strings.Cut(string(entry.Auth), ":")
			return auth.Credential{
				Username: cmp.Or(user, entry.Username), Password: cmp.Or(password, entry.Password),
				RefreshToken: entry.IdentityToken, AccessToken: entry.RegistryToken,
			}, nil
		}
	}
	return auth.Credential{}, nil
}

// registryOf takes a key of a Docker configuration, which may be a URL.
func registryOf(name string) string {
	if _, rest, found := strings.Cut(name, "://"); found {
		name = rest
	}
	name, _, _ = strings.Cut(strings.ToLower(name), "/")
	if name == "index.docker.io" || name == "registry-1.docker.io" {
		return "docker.io"
	}
	return name
}
