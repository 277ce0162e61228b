package gitrepo

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/crypto/ssh"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// That git accepts the signatures is tested in test/e2e, since it takes gpg and ssh-keygen.

func pgpKey(t *testing.T, config *packet.Config, passphrase string) string {
	config.Algorithm = packet.PubKeyAlgoEdDSA
	key := must(openpgp.NewEntity("bob", "", "bob@example.org", config))(t)
	check(t, key.EncryptPrivateKeys([]byte(passphrase), nil))
	var text bytes.Buffer
	w := must(armor.Encode(&text, openpgp.PrivateKeyType, nil))(t)
	check(t, errors.Join(key.SerializePrivateWithoutSigning(w, nil), w.Close()))
	return text.String()
}

func TestBadSigningKeysAreRefusedWithoutTheirValues(t *testing.T) {
	locked := pgpKey(t, &packet.Config{}, "hunter2")
	expired := pgpKey(t, &packet.Config{KeyLifetimeSecs: 60, Time: func() time.Time { return time.Now().Add(-time.Hour) }}, "hunter2")
	for words, pairs := range map[string][]string{
		"no private key": {"identity.pub", "ssh-ed25519 hunter2"},
		"a, b":           {"a", locked, "b", locked},
		"PEM":            {"identity", "PRIVATE KEY hunter2"},
		"cannot be read": {"git.asc", pgpPrivateKeyHeader + "\nhunter2"},
		"passphrase":     {"git.asc", locked, "passphrase", "hunter22"},
		"expired":        {"git.asc", expired, "passphrase", "hunter2"},
	} {
		_, err := ParseSigningKey(secret(pairs...))
		if wantError(t, err, words); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error holds a value: %v", err)
		}
	}
}

type brokenSigner struct{}

func (brokenSigner) Sign([]byte) ([]byte, error) { return nil, errors.New("expired") }

func TestASignedCommitKeepsItsMessageAndNeverGoesUnsigned(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	key := pem.EncodeToMemory(must(ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), ""))(t))
	for armorHeader, pairs := range map[string][]string{
		"SSH SIGNATURE": {"identity", string(key)},
		"PGP SIGNATURE": {"git.asc", pgpKey(t, &packet.Config{}, "hunter2"), "passphrase", "hunter2\n"},
	} {
		signed, base := info("Edit\n\nparent of all"), f.fetched()
		signed.Signer = must(ParseSigningKey(secret(pairs...)))(t)
		check(t, f.Push(t.Context(), base, must(f.Commit(base.Commit, writes(files{"a": armorHeader}), signed))(t)))
		equal(t, signed.Message+"\n", f.git("log", "-n1", "--format=%B", "main"))
		if raw := f.git("cat-file", "commit", "main"); !strings.Contains(raw, "\ngpgsig -----BEGIN "+armorHeader) {
			t.Errorf("no %s in:\n%s", armorHeader, raw)
		}
	}
	_, err := f.Commit(Hash{}, writes(files{"a": "1"}), CommitInfo{Message: "Edit", Signer: brokenSigner{}})
	wantError(t, err, "expired", "spec.commit.signing")
}
