package gitrepo

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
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
}

// ParseCredentials reads the data of a Secret in Kubernetes', Flux's or Argo
// CD's key names. Argo CD's insecure key is ignored: servers are always
// verified. No error holds a value of the Secret.
func ParseCredentials(secretData map[string][]byte) (Credentials, error) {
	first := func(keys ...string) string { return firstValue(secretData, keys...) }
	c := Credentials{
		username:    first("username"),
		password:    first("password"),
		bearerToken: strings.TrimSpace(first("bearerToken")),
		ca:          first("ca.crt", "caFile"),
		clientCert:  first("tls.crt", "tlsClientCertData"),
		clientKey:   first("tls.key", "tlsClientCertKey"),
		sshKey:      first("ssh-privatekey", "identity", "sshPrivateKey"),
		knownHosts:  first("known_hosts"),
	}
	if !c.hasHTTPAuth() {
		c.app = parseGitHubApp(secretData)
	}
	// An Argo CD Secret for a public repository has a url and nothing else of use.
	if c == (Credentials{}) && len(secretData) > 0 && first("url") == "" {
		return Credentials{}, errors.New("the Secret has no value under a known key; use username and password, bearerToken, or ssh-privatekey and known_hosts")
	}
	if err := c.check(); err != nil {
		return Credentials{}, err
	}
	return c, nil
}

// firstValue drops what echo and editors put around a value: a byte-order mark,
// the last newline and blank lines. A password may end in a space.
func firstValue(secretData map[string][]byte, keys ...string) string {
	for _, key := range keys {
		value := strings.TrimPrefix(string(secretData[key]), "\ufeff")
		end := len(strings.TrimRightFunc(value, unicode.IsSpace))
		if i := strings.IndexAny(value[end:], "\r\n"); i >= 0 {
			value = value[:end+i]
		}
		if value != "" {
			return value
		}
	}
	return ""
}

func (c Credentials) check() error {
	if err := c.app.check(); err != nil {
		return err
	}
	if strings.ContainsFunc(c.bearerToken, unicode.IsControl) {
		return errors.New("the Secret's bearerToken has a line break or control character; store the token alone")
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
	_, err := c.tlsConfig()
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
	signer, err := ssh.ParsePrivateKey([]byte(c.sshKey))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(c.sshKey), []byte(c.password)); err != nil {
			return nil, errors.New("the Secret's SSH key is encrypted and its passphrase is missing or wrong; put it under the key password")
		}
	}
	if err != nil {
		return nil, errors.New("the Secret's SSH key is not a private key in PEM or OpenSSH format; store the whole private key file, not the .pub one")
	}
	return signer, nil
}

func (c Credentials) tlsConfig() (*tls.Config, error) {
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
			return nil, errors.New("the Secret's tls.crt and tls.key (or tlsClientCertData and tlsClientCertKey) are not a certificate and its key; store both in PEM format")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
