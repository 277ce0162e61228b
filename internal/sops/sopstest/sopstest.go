// Package sopstest decrypts SOPS documents for tests, and shares no code with
// the package that writes them.
package sopstest

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"
	"go.yaml.in/yaml/v3"
)

var ciphertext = regexp.MustCompile(`^ENC\[AES256_GCM,data:(.+),iv:(.+),tag:(.+),type:str\]$`)

// Key is an age key pair.
type Key struct {
	t testing.TB
	*age.X25519Identity
}

// NewKey returns a random one.
func NewKey(t testing.TB) Key {
	identity, err := age.GenerateX25519Identity()
	return Key{t, must(t, identity, err)}
}

// Public returns the recipient.
func (k Key) Public() string { return k.Recipient().String() }

// Decrypt checks the MAC of a document, and returns its scalars by dotted path.
// Those of data are decoded from base64.
func (k Key) Decrypt(text string) map[string]string {
	k.t.Helper()
	var (
		root yaml.Node
		doc  struct {
			Sops struct {
				Age               []struct{ Recipient, Enc string }
				LastModified, MAC string
			}
		}
		dataKey []byte
	)
	must(k.t, 0, yaml.Unmarshal([]byte(text), &root))
	must(k.t, 0, root.Decode(&doc))
	for _, entry := range doc.Sops.Age {
		if entry.Recipient == k.Public() {
			r, err := age.Decrypt(armor.NewReader(strings.NewReader(entry.Enc)), k.X25519Identity)
			dataKey, err = io.ReadAll(must(k.t, r, err))
			must(k.t, 0, err)
		}
	}
	if dataKey == nil {
		k.t.Fatalf("the document is not encrypted for %s:\n%s", k.Public(), text)
	}

	values, digest := map[string]string{}, sha512.New()
	var walk func(node *yaml.Node, path ...string)
	walk = func(node *yaml.Node, path ...string) {
		for i, child := range node.Content {
			if node.Kind != yaml.MappingNode {
				walk(child, path...)
			} else if i%2 == 1 && node.Content[i-1].Value != "sops" {
				walk(child, append(path, node.Content[i-1].Value)...)
			}
		}
		if node.Kind != yaml.ScalarNode {
			return
		}
		value := node.Value
		if node.Tag == "!!bool" {
			value = strings.ToUpper(value[:1]) + value[1:]
		} else if at := ":" + strings.Join(path, ":") + ":"; value != "" && strings.Contains(at, ":data:") {
			value = k.open(dataKey, value, at[1:])
		}
		if digest.Write([]byte(value)); path[0] == "data" {
			value = string(k.decode(value))
		}
		values[strings.Join(path, ".")] = value
	}
	walk(&root)
	if mac := k.open(dataKey, doc.Sops.MAC, doc.Sops.LastModified); mac != fmt.Sprintf("%X", digest.Sum(nil)) {
		k.t.Fatalf("the MAC does not match:\n%s", text)
	}
	return values
}

func (k Key) open(dataKey []byte, value, additionalData string) string {
	k.t.Helper()
	parts := ciphertext.FindStringSubmatch(value)
	if parts == nil {
		k.t.Fatalf("%s %q is not encrypted", additionalData, value)
	}
	block, err := aes.NewCipher(dataKey)
	aead, err := cipher.NewGCMWithNonceSize(must(k.t, block, err), 32)
	plain, err := must(k.t, aead, err).Open(nil, k.decode(parts[2]), append(k.decode(parts[1]), k.decode(parts[3])...), []byte(additionalData))
	return string(must(k.t, plain, err))
}

func (k Key) decode(text string) []byte {
	decoded, err := base64.StdEncoding.DecodeString(text)
	return must(k.t, decoded, err)
}

func must[T any](t testing.TB, value T, err error) T {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	return value
}
