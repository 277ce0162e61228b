package gitrepo

import (
	"encoding/hex"
	"fmt"
)

const hashSize = 20

// Hash names a Git object. The zero Hash means no commit, and reads as an empty tree.
type Hash [hashSize]byte

// ParseHash reads the 40 hexadecimal digits of a hash.
func ParseHash(s string) (Hash, error) {
	raw, err := hex.DecodeString(s)
	if err != nil || len(raw) != hashSize {
		return Hash{}, fmt.Errorf("%.80q is not a commit hash of 40 hexadecimal digits", s)
	}
	return Hash(raw), nil
}

// String returns the hash's 40 hexadecimal digits.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// IsZero reports whether h means no commit.
func (h Hash) IsZero() bool { return h == Hash{} }
