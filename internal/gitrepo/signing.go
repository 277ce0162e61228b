package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const pgpPrivateKeyHeader = "-----BEGIN PGP PRIVATE KEY BLOCK-----"

// Signer signs commits.
type Signer interface {
	// Sign returns an armored signature that is detached from the payload.
	Sign(payload []byte) ([]byte, error)
}

// ParseSigningKey reads the one SSH or OpenPGP private key in the data of a
// Secret, under whatever name. No error holds a value of the Secret.
func ParseSigningKey(secretData map[string][]byte) (Signer, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(secretData)), func(name string) bool {
		return !bytes.Contains(secretData[name], []byte("PRIVATE KEY"))
	})
	switch {
	case len(names) == 0:
		return nil, errors.New("the Secret holds no private key; store an SSH one as identity, or an armored OpenPGP one as git.asc")
	case len(names) > 1:
		return nil, fmt.Errorf("the Secret holds several private keys (%s); keep only the one to sign with", strings.Join(names, ", "))
	}
	s := secretReader{data: secretData}
	key, passphrase := s.text(names[0]), s.line("passphrase", "password")
	if s.err != nil {
		return nil, s.err
	}
	if strings.Contains(key, pgpPrivateKeyHeader) {
		return parsePGPSigner([]byte(key), passphrase)
	}
	signer, err := parseSSHKey(names[0], key, passphrase)
	if err != nil {
		return nil, err
	}
	return sshSigner{signer}, nil
}

type sshSigner struct{ key ssh.Signer }

func (s sshSigner) Sign(payload []byte) ([]byte, error) {
	signature, err := sshsig.Sign(bytes.NewReader(payload), s.key, sshsig.HashSHA512, "git")
	if err != nil {
		return nil, err
	}
	return sshsig.Armor(signature), nil
}

type pgpSigner struct{ key *openpgp.Entity }

func parsePGPSigner(armored []byte, passphrase string) (Signer, error) {
	ring, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(armored))
	if err != nil || len(ring) != 1 {
		return nil, errors.New("the Secret's OpenPGP key cannot be read, or is several; store the output of gpg --export-secret-keys --armor for one key")
	}
	key, found := ring[0].SigningKey(time.Now())
	if !found || key.PrivateKey == nil || key.PrivateKey.Dummy() {
		return nil, errors.New("the Secret's OpenPGP key has expired, is revoked or may not sign; store one that can")
	}
	if key.PrivateKey.Decrypt([]byte(passphrase)) != nil {
		return nil, errors.New("the Secret's OpenPGP key is encrypted and its passphrase is missing or wrong; put it under the key passphrase")
	}
	return pgpSigner{ring[0]}, nil
}

func (s pgpSigner) Sign(payload []byte) ([]byte, error) {
	var signature bytes.Buffer
	err := openpgp.ArmoredDetachSign(&signature, s.key, bytes.NewReader(payload), nil)
	return signature.Bytes(), err
}

// sign adds a signature of an encoded commit to the end of its header.
func sign(commit []byte, signer Signer) ([]byte, error) {
	signature, err := signer.Sign(commit)
	if err != nil {
		return nil, fmt.Errorf("signing a commit: %w; replace the key in spec.commit.signing", err)
	}
	header, message, _ := bytes.Cut(commit, []byte("\n\n"))
	folded := bytes.ReplaceAll(bytes.TrimSpace(signature), []byte("\n"), []byte("\n "))
	return fmt.Appendf(nil, "%s\ngpgsig %s\n\n%s", header, folded, message), nil
}
