package gitrepo

import (
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
)

const hashSize = len(Hash{})

// Hash names a Git object. The zero Hash means no commit, and reads as an empty tree.
type Hash = plumbing.Hash

// ParseHash reads the 40 hexadecimal digits of a hash.
func ParseHash(s string) (Hash, error) {
	if !plumbing.IsHash(s) {
		return Hash{}, fmt.Errorf("%.80q is not a commit hash of 40 hexadecimal digits", s)
	}
	return plumbing.NewHash(s), nil
}
