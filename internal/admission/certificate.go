package admission

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// The Secret holds three generations of certificates. The API server trusts all
// of them, so it has long known the next one when that comes into use, and still
// accepts a replica that is slow to change.
const (
	previousCert, currentCert, nextCert = "previous.crt", "tls.crt", "next.crt"
	currentKey, nextKey                 = "tls.key", "next.key"

	// rotateAfter is a third of the year for which one is valid.
	rotateAfter = 120 * 24 * time.Hour
)

// identity is a certificate to serve, and the authorities by which to trust any replica.
type identity struct {
	certificate tls.Certificate
	bundle      []byte
	roots       *x509.CertPool
}

func newIdentity(cert, key, bundle []byte) (id identity, err error) {
	if id.certificate, err = tls.X509KeyPair(cert, key); err != nil {
		return id, err
	}
	id.bundle = bundle
	id.roots, err = certutil.NewPoolFromBytes(bundle)
	return id, err
}

// readIdentity reads a certificate that was given. Without ca.crt, its own chain is trusted.
func readIdentity(dir, host string) (id identity, err error) {
	cert, certErr := os.ReadFile(filepath.Join(dir, currentCert))
	key, keyErr := os.ReadFile(filepath.Join(dir, currentKey))
	bundle, bundleErr := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if errors.Is(bundleErr, fs.ErrNotExist) || bundleErr == nil && len(bundle) == 0 {
		bundle, bundleErr = cert, nil
	}
	if err = errors.Join(certErr, keyErr, bundleErr); err == nil {
		id, err = newIdentity(cert, key, bundle)
	}
	if err == nil {
		err = id.verify(host)
	}
	if err != nil {
		return id, fmt.Errorf("the webhook's certificate in %s: %w; give it a tls.crt and tls.key that are valid for %s", dir, err, host)
	}
	return id, nil
}

// verify does as the API server will.
func (id identity) verify(host string) error {
	intermediates := x509.NewCertPool()
	for _, der := range id.certificate.Certificate[1:] {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		intermediates.AddCert(cert)
	}
	_, err := id.certificate.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: id.roots, Intermediates: intermediates})
	return err
}

// issuedIdentity returns the one in a Secret's data.
func issuedIdentity(data map[string][]byte) (identity, error) {
	return newIdentity(data[currentCert], data[currentKey], slices.Concat(data[previousCert], data[currentCert], data[nextCert]))
}

// rotate brings the certificates in a Secret's data up to date. It replaces those
// for another host only if it may rename, so that replicas which disagree do not take turns.
func rotate(data map[string][]byte, host string, rename bool, now time.Time) (err error) {
	usable := func(cert, key string) *x509.Certificate {
		pair, err := tls.X509KeyPair(data[cert], data[key])
		if err != nil || now.After(pair.Leaf.NotAfter) || rename && pair.Leaf.VerifyHostname(host) != nil {
			return nil
		}
		return pair.Leaf
	}
	current, next := usable(currentCert, currentKey), usable(nextCert, nextKey)
	switch {
	case next != nil && current == nil:
		data[currentCert], data[currentKey] = data[nextCert], data[nextKey]
	case next != nil && now.Sub(next.NotBefore) > rotateAfter:
		data[previousCert], data[currentCert], data[currentKey] = data[currentCert], data[nextCert], data[nextKey]
	case next != nil:
		return nil
	case current == nil:
		delete(data, previousCert)
		if data[currentCert], data[currentKey], err = certutil.GenerateSelfSignedCertKey(host, nil, nil); err != nil {
			return err
		}
	}
	data[nextCert], data[nextKey], err = certutil.GenerateSelfSignedCertKey(host, nil, nil)
	return err
}
