package sops

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

const ciphertextPrefix = "ENC[AES256_GCM,"

// Document is a manifest that may be encrypted.
type Document object.Fields

func (d Document) metadata() object.Fields {
	metadata, _ := d[metadataKey].(object.Fields)
	return metadata
}

// Encrypted reports whether Flux would take it for a SOPS document.
func (d Document) Encrypted() bool { return d.metadata()["mac"] != nil }

// Hashed reports whether Backflow was the last to encrypt it.
func (d Document) Hashed() bool {
	_, found := d.metadata()[hashesKey]
	return found
}

// HashedWith reports whether its hashes were made with this key.
func (d Document) HashedWith(key HashKey) bool {
	hashes, _ := d.metadata()[hashesKey].(object.Fields)
	return hashes[keyEntry] == key.fingerprint()
}

// SharesMAC reports whether the two were encrypted together, as one file.
func (d Document) SharesMAC(other Document) bool {
	return d.Encrypted() && object.Equal(d.metadata()["mac"], other.metadata()["mac"])
}

// IsFor reports whether exactly these recipients can read it.
func (d Document) IsFor(recipients Recipients) bool {
	var has Recipients
	entries, _ := d.metadata()["age"].([]any)
	for _, entry := range entries {
		fields, _ := entry.(object.Fields)
		recipient, _ := fields["recipient"].(string)
		has = append(has, recipient)
	}
	slices.Sort(has)
	return slices.Equal(has, recipients)
}

// OtherKeys names a kind of key besides age that can read it, or returns "".
func (d Document) OtherKeys() string {
	for _, kind := range []string{"key_groups", "pgp", "kms", "gcp_kms", "hckms", "azure_kv", "hc_vault"} {
		if !isUnset(d.metadata()[kind]) {
			return kind
		}
	}
	return ""
}

// HidesMore reports whether something is encrypted that [Keys.Replace] would write in the clear.
func (d Document) HidesMore() (found bool) {
	mapLeaves(withoutMetadata(d), nil, func(path []string, value any) any {
		found = found || IsCiphertext(value) && !encrypts(path)
		return nil
	})
	return found
}

// HidesLess reports whether something is in the clear that sops would try to decrypt.
func (d Document) HidesLess() (found bool) {
	mapLeaves(withoutMetadata(d), nil, func(path []string, value any) any {
		found = found || encrypts(path) && !IsCiphertext(value) && !isUnset(value)
		return nil
	})
	return found
}

// Reveal returns the document without its sops block, and with each value that
// one of some manifests is found to have at the same place. The others stay ciphertexts.
func (d Document) Reveal(key HashKey, guesses ...object.Fields) object.Fields {
	hashes, _ := d.metadata()[hashesKey].(object.Fields)
	return d.fill(guesses, func(path []string, ciphertext, guess string) bool {
		return hashes[address(path)] == key.sum(ciphertext, guess)
	})
}

// Assume is Reveal for a document without hashes: it believes the guess.
func (d Document) Assume(guess object.Fields) object.Fields {
	return d.fill([]object.Fields{guess}, func([]string, string, string) bool { return true })
}

func (d Document) fill(guesses []object.Fields, accept func(path []string, ciphertext, guess string) bool) object.Fields {
	return mapLeaves(withoutMetadata(d), nil, func(path []string, value any) any {
		if !IsCiphertext(value) {
			return value
		}
		at := make(object.Path, len(path))
		for i, key := range path {
			at[i].Key = key
		}
		for _, manifest := range guesses {
			found, _ := at.Get(manifest)
			if guess, isText := found.(string); isText && accept(path, value.(string), guess) {
				return guess
			}
		}
		return value
	}).(object.Fields)
}

// IsCiphertext reports whether a value is one that SOPS has encrypted.
func IsCiphertext(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, ciphertextPrefix)
}

func isUnset(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == "" || isList && len(list) == 0
}
