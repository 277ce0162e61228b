package gitrepo

import (
	"fmt"
	"strings"
)

const (
	maxPathLength = 4096
	maxNameLength = 255
)

// CheckPath reports whether Commit would accept name: a clean relative path
// that no file system takes for one of Git's own files.
func CheckPath(name string) error {
	if len(name) > maxPathLength {
		return fmt.Errorf("path %.100q is longer than %d bytes; use a shorter one", name, maxPathLength)
	}
	for rest, more := name, true; more; {
		var part string
		part, rest, more = strings.Cut(rest, "/")
		if part == "" || part == "." || strings.ContainsRune(part, 0) {
			return fmt.Errorf("path %q is not clean; use a relative path such as apps/shop.yaml", name)
		}
		if len(part) > maxNameLength {
			return fmt.Errorf("path %q has a part longer than %d bytes, which cannot be checked out; use a shorter one", name, maxNameLength)
		}
		// On Windows a backslash separates too.
		for piece := range strings.SplitSeq(part, `\`) {
			if piece == ".." {
				return fmt.Errorf("path %q leaves its folder; remove the \"..\"", name)
			}
			if reserved(piece, more) {
				return fmt.Errorf("path %q has a name that Git reserves; use another", name)
			}
		}
	}
	return nil
}

// reserved reports whether NTFS or HFS+ would read name as .git, or as a file
// whose content or kind git fsck checks.
func reserved(name string, isDir bool) bool {
	name, _, _ = strings.Cut(name, ":")
	name = strings.TrimRight(strings.ToLower(strings.Map(dropIgnorable, name)), ". ")
	if short, number, ok := strings.Cut(name, "~"); ok && number != "" && strings.Trim(number, "0123456789") == "" {
		// NTFS' short names: a prefix of the name or of its hash, and a number.
		hashed := func(hash string) bool { return len(name) == 8 && strings.HasPrefix(hash, short) }
		return name == "git~1" || short == "gitmod" || hashed("gi7eba") || isDir && (short == "gitatt" || hashed("gi7d29"))
	}
	return name == ".git" || name == ".gitmodules" || isDir && name == ".gitattributes"
}

// dropIgnorable removes the characters that HFS+ does not compare.
func dropIgnorable(c rune) rune {
	if c >= 0x200c && c <= 0x200f || c >= 0x202a && c <= 0x202e || c >= 0x206a && c <= 0x206f || c == 0xfeff {
		return -1
	}
	return c
}
