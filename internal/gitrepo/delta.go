package gitrepo

import (
	"cmp"
	"encoding/binary"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// deltaResultSize reads the size that a delta claims to produce.
func deltaResultSize(delta []byte) uint64 {
	_, n := binary.Uvarint(delta)
	size, _ := binary.Uvarint(delta[max(n, 0):])
	return size
}

// applyDelta writes the result of a delta over buffer, which must not overlap
// base. go-git's PatchDelta allocates about twice a large result, which is more
// than a fetch has counted, and does so anew for each link of a chain.
func applyDelta(buffer, base, delta []byte) ([]byte, error) {
	baseSize, n := binary.Uvarint(delta)
	size, m := binary.Uvarint(delta[max(n, 0):])
	if n <= 0 || m <= 0 || baseSize != uint64(len(base)) {
		return nil, packfile.ErrInvalidDelta
	}
	out := buffer[:0]
	if uint64(cap(out)) < size {
		out = make([]byte, 0, size)
	}
	for delta = delta[n+m:]; len(delta) > 0; {
		var run []byte
		if run, delta = cutInstruction(base, delta); len(run) == 0 || uint64(len(out)+len(run)) > size {
			return nil, packfile.ErrInvalidDelta
		}
		out = append(out, run...)
	}
	if uint64(len(out)) != size {
		return nil, packfile.ErrInvalidDelta
	}
	return out, nil
}

// cutInstruction returns the bytes that a delta's first instruction yields,
// which are none if it is invalid.
func cutInstruction(base, delta []byte) (run, rest []byte) {
	op, rest := delta[0], delta[1:]
	if op&0x80 == 0 {
		if int(op) > len(rest) {
			return nil, nil
		}
		return rest[:op], rest[op:]
	}
	// Seven flags say which bytes of a 32-bit offset and a 24-bit length follow.
	var fields uint64
	for i := range 7 {
		if op&(1<<i) == 0 {
			continue
		}
		if len(rest) == 0 {
			return nil, nil
		}
		fields, rest = fields|uint64(rest[0])<<(8*i), rest[1:]
	}
	from, length := fields&0xffff_ffff, cmp.Or(fields>>32, 0x10000)
	if from+length > uint64(len(base)) {
		return nil, nil
	}
	return base[from : from+length], rest
}
