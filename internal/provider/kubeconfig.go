package provider

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Kubeconfig is one that neither runs a command nor reads a file, and that
// verifies its server. The zero value stands for the operator's own cluster.
type Kubeconfig struct {
	text   string
	config *rest.Config
}

// ParseKubeconfig reads the data of a Secret. Its errors quote no credential.
func ParseKubeconfig(data map[string][]byte) (Kubeconfig, error) {
	keys := []string{"value", "value.yaml", "kubeconfig"}
	i := slices.IndexFunc(keys, func(key string) bool { return len(data[key]) > 0 })
	if i < 0 {
		return Kubeconfig{}, errors.New("it has no kubeconfig under the key value, value.yaml or kubeconfig")
	}
	text := data[keys[i]]
	file, err := clientcmd.Load(text)
	if err != nil { // which may quote the text
		return Kubeconfig{}, fmt.Errorf("the key %s does not hold a kubeconfig; check it with `kubectl config view --kubeconfig`", keys[i])
	}
	// This comes first, as even validating a kubeconfig opens the files that it names.
	if err := checkSelfContained(file); err != nil {
		return Kubeconfig{}, err
	}
	if names := slices.Collect(maps.Keys(file.Contexts)); file.CurrentContext == "" && len(names) == 1 {
		file.CurrentContext = names[0]
	}
	if current := file.Contexts[file.CurrentContext]; current == nil || file.Clusters[current.Cluster] == nil {
		return Kubeconfig{}, errors.New("current-context leads to no cluster; set it with `kubectl config use-context`")
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return Kubeconfig{}, err
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		return Kubeconfig{}, fmt.Errorf("its certificates cannot be used: %w", err)
	}
	IgnoreProxyVariables(config)
	return Kubeconfig{text: string(text), config: config}, nil
}

// IgnoreProxyVariables has a cluster reached directly, unless its kubeconfig has a proxy-url. HTTPS_PROXY is for Git and charts.
func IgnoreProxyVariables(config *rest.Config) {
	if config.Proxy == nil {
		config.Proxy = http.ProxyURL(nil)
	}
}

// checkSelfContained looks at every entry, whether or not it is in use.
func checkSelfContained(file *clientcmdapi.Config) error {
	const (
		command = "which would run code in the operator; use a token or a client certificate"
		inline  = "which names a local file; embed it with `kubectl config view --flatten --minify`"
	)
	for _, name := range slices.Sorted(maps.Keys(file.AuthInfos)) {
		switch user := file.AuthInfos[name]; {
		case user.Exec != nil:
			return fmt.Errorf("user %q has exec, %s", name, command)
		case user.AuthProvider != nil:
			return fmt.Errorf("user %q has auth-provider, %s", name, command)
		case user.TokenFile != "":
			return fmt.Errorf("user %q has tokenFile, which names a local file; use token", name)
		case user.ClientCertificate != "":
			return fmt.Errorf("user %q has client-certificate, %s", name, inline)
		case user.ClientKey != "":
			return fmt.Errorf("user %q has client-key, %s", name, inline)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Clusters)) {
		cluster := file.Clusters[name]
		switch server := parseURL(cluster.Server, "https", "http"); {
		case cluster.CertificateAuthority != "":
			return fmt.Errorf("cluster %q has certificate-authority, %s", name, inline)
		case cluster.InsecureSkipTLSVerify:
			return fmt.Errorf("cluster %q has insecure-skip-tls-verify, and servers are always verified; use certificate-authority-data", name)
		case server == nil:
			return fmt.Errorf("the server of cluster %q is not a URL such as https://host:6443", name)
		case server.User != nil:
			return fmt.Errorf("the server of cluster %q has a user or password in its URL; put credentials under users", name)
		case server.Scheme == "http" && !isLoopback(server.Hostname()):
			return fmt.Errorf("the server of cluster %q is plain http, which cannot be verified; use https", name)
		case cluster.ProxyURL != "" && parseURL(cluster.ProxyURL, "https", "http", "socks5") == nil:
			return fmt.Errorf("the proxy-url of cluster %q is not an http, https or socks5 URL", name)
		}
	}
	return nil
}

// parseURL returns nil for text that the libraries would quote, password and all.
func parseURL(text string, schemes ...string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme) {
		return nil
	}
	return u
}

// isLoopback is true of a proxy in the operator's own pod.
func isLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
