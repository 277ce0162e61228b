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

func TestABadKubeconfigIsRefusedByName(t *testing.T) {
	cluster := func(field string) string { return fmt.Sprintf(kubeconfigText, field, "") }
	user := func(field string) string { return fmt.Sprintf(kubeconfigText, "", field) }
	for text, want := range map[string]string{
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
