package provider

import (
	"fmt"
	"strings"
	"testing"
)

const kubeconfigText = `
clusters: [{name: prod, cluster: {server: "https://prod.invalid", %s}}]
users: [{name: ada, user: {token: hunter2}}, {name: unused, user: {%s}}]
contexts: [{name: only, context: {cluster: prod, user: ada}}]`

func TestAKubeconfigIsFoundUnderEachKey(t *testing.T) {
	for _, key := range []string{"value", "value.yaml", "kubeconfig"} {
		got, err := ParseKubeconfig(map[string][]byte{key: fmt.Appendf(nil, kubeconfigText, "", "")})
		if err != nil || got.config.Host != "https://prod.invalid" || got.config.BearerToken != "hunter2" {
			t.Errorf("%s: got %v, %v", key, got.config, err)
		}
	}
}

func TestOnlyAKubeconfigNamesAProxy(t *testing.T) {
	for field, want := range map[string]string{"": "<nil>", "proxy-url: http://proxy.invalid": "http://proxy.invalid"} {
		got, err := ParseKubeconfig(map[string][]byte{"value": fmt.Appendf(nil, kubeconfigText, field, "")})
		if err != nil || got.config.Proxy == nil {
			t.Fatalf("%q leaves the proxy to the environment: %v", field, err)
		}
		if via, _ := got.config.Proxy(nil); fmt.Sprint(via) != want {
			t.Errorf("%q gives the proxy %v", field, via)
		}
	}
}

func TestABadKubeconfigIsRefusedByName(t *testing.T) {
	cluster := func(field string) string { return fmt.Sprintf(kubeconfigText, field, "") }
	user := func(field string) string { return fmt.Sprintf(kubeconfigText, "", field) }
	server := func(url string) string { return strings.Replace(cluster(""), "https://prod.invalid", url, 1) }
	for text, want := range map[string]string{
		server("http://prod.invalid"):                           "plain http",
		server("http://localhost.invalid"):                      "plain http",
		server("https://ada:hunter2@prod.invalid"):              "in its URL",
		user("exec: {command: 'false'}"):                        `"unused" has exec`,
		user("auth-provider: {name: oidc}"):                     "has auth-provider",
		user("tokenFile: token"):                                "has tokenFile",
		user("client-certificate: tls.crt"):                     "has client-certificate",
		user("client-key: tls.key"):                             "has client-key",
		cluster("certificate-authority: ca.crt"):                `"prod" has certificate-authority`,
		cluster("insecure-skip-tls-verify: true"):               "has insecure-skip-tls-verify",
		cluster("proxy-url: 'ftp://ada:hunter2@proxy.invalid'"): "proxy-url",
		cluster("certificate-authority-data: aGVsbG8="):         "certificates cannot be used",
		cluster("") + "\ncurrent-context: other":                "current-context",
		"clusters: [{name: prod, cluster: {}}]":                 "server",
		"kind: hunter2":                                         "does not hold a kubeconfig",
		"{}":                                                    "current-context",
		"":                                                      "value.yaml",
	} {
		_, err := ParseKubeconfig(map[string][]byte{"value": []byte(text)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v, want an error with %q", text, err, want)
		}
	}
}

// FuzzKubeconfig checks that what is accepted runs nothing, reads nothing, and shows credentials only to a verified server.
func FuzzKubeconfig(f *testing.F) {
	plain := fmt.Sprintf(kubeconfigText, "", "")
	f.Add(plain)
	f.Add(strings.Replace(plain, "https://prod.invalid", "http://localhost:8001", 1))
	f.Add(fmt.Sprintf(kubeconfigText, "proxy-url: 'socks5://proxy.invalid', certificate-authority-data: aGk=", "tokenFile: token"))
	f.Add("{clusters: [null], users: [{name: a, user: null}], contexts: [{name: a}]}")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseKubeconfig(map[string][]byte{"value": []byte(text)})
		if err != nil {
			return
		}
		c := got.config
		if c.ExecProvider != nil || c.AuthProvider != nil || c.Insecure || c.BearerTokenFile+c.CAFile+c.CertFile+c.KeyFile != "" {
			t.Errorf("accepted %v", c)
		}
		if server := parseURL(c.Host, "http"); server != nil && (!isLoopback(server.Hostname()) || c.BearerToken+c.Password != "") {
			t.Errorf("accepted plain http: %v", c)
		}
	})
}
