package sops

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// hashesKey is within the sops block. Flux and sops disregard it, and it goes
// with that block on decryption, so it is never applied. sops drops it when it
// writes the file, which is when the hashes would be stale.
const hashesKey = "backflow_hashes"

// keyEntry, among the hashes, tells which key made them. No value has this address.
const keyEntry = "key"

// HashKey keeps whoever reads the repository from testing guesses against the hashes.
type HashKey [32]byte

// NewHashKey returns a random one.
func NewHashKey() HashKey { return HashKey(random(len(HashKey{}))) }

// ParseHashKey takes the bytes of a key.
func ParseHashKey(b []byte) (HashKey, error) {
	if len(b) != len(HashKey{}) || HashKey(b) == (HashKey{}) {
		return HashKey{}, fmt.Errorf("a hash key is %d random bytes", len(HashKey{}))
	}
	return HashKey(b), nil
}

// Format keeps the key out of anything that prints it.
func (HashKey) Format(f fmt.State, _ rune) { fmt.Fprint(f, "(hash key)") }

func (k HashKey) fingerprint() string { return k.sum("", "") }

// sum is salted with the ciphertext. Equal values thus have unequal hashes, and
// having a guess mirrored tells nothing about another Secret.
func (k HashKey) sum(ciphertext, plaintext string) string {
	mac := hmac.New(sha256.New, k[:])
	fmt.Fprintf(mac, "%d:%s%s", len(ciphertext), ciphertext, plaintext)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
