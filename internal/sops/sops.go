// Package sops writes Secrets as SOPS documents for age recipients. It holds no
// private key and decrypts nothing: a keyed hash beside each value tells whether
// that is still the live one.
//
// The format is written here, since the sops module links in the SDK of every cloud.
package sops

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/yamledit"
)

const (
	// metadataKey is the block that sops keeps in a document, and that decryption removes.
	metadataKey = "sops"
	// formatVersion is the oldest sops that reads what is written here.
	formatVersion  = "3.7.0"
	encryptedRegex = "^(data|stringData)$"

	dataKeySize = 32
	nonceSize   = 32
)

// encryptedComment cannot be read any more once its document has a new data key.
var encryptedComment = regexp.MustCompile(`(?m)^[ \t]*#ENC\[AES256_GCM,.*\]\r?\n|[ \t]+#ENC\[AES256_GCM,.*\]`)

// Keys are what documents are written with.
type Keys struct {
	Recipients Recipients
	Hash       HashKey
}

// Replace returns a file in which the document at a position is doc, encrypted
// under a new data key. All other bytes stay. No error holds a value.
func (k Keys) Replace(content []byte, position int, doc object.Fields) ([]byte, error) {
	if len(k.Recipients) == 0 || k.Hash == (HashKey{}) {
		return nil, errors.New("encrypting needs a recipient and a hash key")
	}
	file, err := withoutEncryptedComments(content, position)
	if err != nil {
		return nil, err
	}
	e, err := newEncryption(k)
	if err != nil {
		return nil, err
	}
	encrypted, err := e.document(doc)
	if err != nil {
		return nil, err
	}
	if err := file.Update(position, encrypted); err != nil {
		return nil, err
	}
	// The MAC covers the values in the order of the text, which is known only now.
	mac, err := macOf(file.Text(position), e.plaintexts)
	if err != nil {
		return nil, err
	}
	modified := time.Now().UTC().Format(time.RFC3339)
	encrypted[metadataKey] = object.Fields{
		"age": e.wrapped, "lastmodified": modified, "mac": e.seal(mac, modified),
		"encrypted_regex": encryptedRegex, "version": formatVersion, hashesKey: e.hashes,
	}
	if err := file.Update(position, encrypted); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}

func withoutEncryptedComments(content []byte, position int) (*yamledit.File, error) {
	file, err := yamledit.Parse(content)
	if err != nil {
		return nil, err
	}
	text := []byte(file.Text(position))
	return yamledit.Parse(bytes.Replace(content, text, encryptedComment.ReplaceAll(text, nil), 1))
}

// encryption is that of one document.
type encryption struct {
	aead    cipher.AEAD
	hashKey HashKey
	// wrapped has the data key once for each recipient.
	wrapped []any
	hashes  object.Fields
	// plaintexts are by their ciphertexts.
	plaintexts map[string]string
}

func newEncryption(k Keys) (*encryption, error) {
	dataKey := random(dataKeySize)
	block, err := aes.NewCipher(dataKey)
	if err != nil {
		return nil, err
	}
	e := &encryption{hashKey: k.Hash, hashes: object.Fields{keyEntry: k.Hash.fingerprint()}, plaintexts: map[string]string{}}
	if e.aead, err = cipher.NewGCMWithNonceSize(block, nonceSize); err != nil {
		return nil, err
	}
	e.wrapped, err = k.Recipients.wrap(dataKey)
	return e, err
}

func (e *encryption) document(doc object.Fields) (object.Fields, error) {
	var err error
	encrypted := mapLeaves(withoutMetadata(doc), nil, func(path []string, value any) any {
		text, isText := value.(string)
		switch {
		case !encrypts(path) || value == nil || value == "": // sops leaves an empty value so
			return value
		case !isText:
			err = fmt.Errorf("%s is not a string; quote it", strings.Join(path, "."))
			return nil
		}
		ciphertext := e.seal(text, address(path)+":")
		e.plaintexts[ciphertext], e.hashes[address(path)] = text, e.hashKey.sum(ciphertext, text)
		return ciphertext
	})
	return encrypted.(object.Fields), err
}

func (e *encryption) seal(plaintext, additionalData string) string {
	nonce := random(nonceSize)
	sealed := e.aead.Seal(nil, nonce, []byte(plaintext), []byte(additionalData))
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%sdata:%s,iv:%s,tag:%s,type:str]", ciphertextPrefix,
		encode(sealed[:len(plaintext)]), encode(nonce), encode(sealed[len(plaintext):]))
}

// encrypts is encryptedRegex as sops applies it: to every key on the path, so
// also to a label that is called data.
func encrypts(path []string) bool {
	return slices.Contains(path, "data") || slices.Contains(path, "stringData")
}

func address(path []string) string { return strings.Join(path, ":") }

// mapLeaves returns a copy of a value with each scalar replaced. As in sops, lists add nothing to a path.
func mapLeaves(value any, path []string, replace func(path []string, value any) any) any {
	switch v := value.(type) {
	case object.Fields:
		out := make(object.Fields, len(v))
		for key, item := range v {
			out[key] = mapLeaves(item, append(slices.Clip(path), key), replace)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = mapLeaves(item, path, replace)
		}
		return out
	}
	return replace(path, value)
}

func withoutMetadata(doc object.Fields) object.Fields {
	doc = maps.Clone(doc)
	delete(doc, metadataKey)
	return doc
}

func random(size int) []byte {
	b := make([]byte, size)
	rand.Read(b) // it never fails
	return b
}
