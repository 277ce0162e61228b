package gitrepo

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"
)

// Credentials say who we are and whom we trust. The zero value is anonymous
// and trusts the system's roots. Credentials can be compared with ==, and
// print without their values.
type Credentials struct {
	username, password, bearerToken string
	ca, clientCert, clientKey       string
	sshKey, knownHosts              string
	app                             gitHubApp
	proxy                           proxySettings
}

// ParseCredentials reads the data of a Secret in Kubernetes', Flux's or Argo
// CD's key names. Argo CD's insecure key is ignored: servers are always
// verified. No error holds a value of the Secret.
func ParseCredentials(secretData map[string][]byte) (Credentials, error) {
	s := secretReader{data: secretData}
	c := Credentials{
		username:    s.line("username"),
		password:    s.line("password"),
		bearerToken: s.word("bearerToken"),
		ca:          s.text("ca.crt", "caFile"),
		clientCert:  s.text("tls.crt", "tlsClientCertData", "certFile"),
		clientKey:   s.text("tls.key", "tlsClientCertKey", "keyFile"),
		sshKey:      s.text("ssh-privatekey", "identity", "sshPrivateKey"),
		knownHosts:  s.text("known_hosts"),
	}
	if c.bearerToken == "" && (c.password == "" || !c.hasHTTPAuth()) {
		c.app = parseGitHubApp(&s)
	}
	if key := s.cloudIdentity(); key != "" && c.password+c.bearerToken+c.sshKey+c.app.key == "" {
		return Credentials{}, fmt.Errorf("the Secret's %s asks for a cloud identity, which is not supported; use a Secret with username and password, or ssh-privatekey and known_hosts", key)
	}
	c.proxy = proxySettings{url: s.word("proxy"), except: s.line("noProxy")}
	// An Argo CD Secret for a public repository has a url and nothing else of use.
	if c == (Credentials{}) && len(secretData) > 0 && len(secretData["url"]) == 0 {
		return Credentials{}, errors.New("the Secret has no value under a known key; use username and password, bearerToken, or ssh-privatekey and known_hosts")
	}
	if err := cmp.Or(s.err, c.check()); err != nil {
		return Credentials{}, err
	}
	return c, nil
}

// secretReader reads the value under the first of some keys that has one. Only
// line breaks at its end are dropped, since kubectl's --from-file keeps a file's.
type secretReader struct {
	data map[string][]byte
	err  error // about a malformed value
}

func (s *secretReader) text(keys ...string) string { return s.read(keys, "", "") }

func (s *secretReader) line(keys ...string) string { return s.read(keys, "\r\n", "a line break") }

func (s *secretReader) word(keys ...string) string {
	return s.read(keys, " \t\r\n", "a space or a line break")
}

func (s *secretReader) read(keys []string, forbidden, described string) string {
	for _, key := range keys {
		value := strings.TrimRight(string(s.data[key]), "\r\n")
		switch {
		case value == "":
			continue
		case strings.HasPrefix(value, "\ufeff"):
			s.err = fmt.Errorf("the Secret's %s starts with a byte-order mark; save it as UTF-8 without one", key)
		case strings.ContainsAny(value, forbidden):
			s.err = fmt.Errorf("the Secret's %s has %s in it; store the value alone", key, described)
		}
		return value
	}
	return ""
}

// cloudIdentity returns the key by which an Argo CD Secret has it log in as a cloud's account, if there is one.
func (s *secretReader) cloudIdentity() string {
	for _, key := range []string{"useAzureWorkloadIdentity", "azureServicePrincipalClientId", "gcpServiceAccountKey"} {
		if value := s.text(key); value != "" && !strings.EqualFold(value, "false") {
			return key
		}
	}
	return ""
}

func (c Credentials) check() error {
	if err := cmp.Or(c.app.check(), c.proxy.check()); err != nil {
		return err
	}
	if strings.ContainsFunc(c.bearerToken, unicode.IsControl) {
		return errors.New("the Secret's bearerToken has a control character in it; store the token alone")
	}
	if c.sshKey != "" {
		if _, err := c.signer(); err != nil {
			return err
		}
	}
	if c.knownHosts != "" {
		if _, err := readKnownHosts(c.knownHosts); err != nil {
			return err
		}
	}
	_, err := c.TLSConfig()
	return err
}

// String hides the values.
func (Credentials) String() string { return "<credentials>" }

// GoString hides the values.
func (c Credentials) GoString() string { return c.String() }

// hasHTTPAuth reports whether there is an Authorization header to send.
// Beside an SSH key, a password with no username is the key's passphrase.
func (c Credentials) hasHTTPAuth() bool {
	return c.bearerToken != "" || c.username != "" || c.password != "" && c.sshKey == "" || c.app != gitHubApp{}
}

func (c Credentials) signer() (ssh.Signer, error) {
	return parseSSHKey("ssh-privatekey (or identity, or sshPrivateKey)", c.sshKey, c.password)
}

// parseSSHKey reads the key that the Secret has under name.
func parseSSHKey(name, key, passphrase string) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(key))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(key), []byte(passphrase)); err != nil {
			return nil, fmt.Errorf("the Secret's %s is encrypted and its passphrase is missing or wrong; put it under the key password", name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the Secret's %s is not a private key in PEM or OpenSSH format; store the whole private key file, not the .pub one", name)
	}
	return signer, nil
}

// TLSConfig has the CA and the client certificate, if any.
func (c Credentials) TLSConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.ca != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool() // the private CA serves alone
		}
		if !roots.AppendCertsFromPEM([]byte(c.ca)) {
			return nil, errors.New("the Secret's ca.crt (or caFile) holds no certificate; store the CA in PEM format")
		}
		config.RootCAs = roots
	}
	if c.clientCert != "" || c.clientKey != "" {
		pair, err := tls.X509KeyPair([]byte(c.clientCert), []byte(c.clientKey))
		if err != nil {
			return nil, errors.New("the Secret's tls.crt and tls.key (or tlsClientCertData and tlsClientCertKey, or certFile and keyFile) are not a certificate and its key; store both in PEM format")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
