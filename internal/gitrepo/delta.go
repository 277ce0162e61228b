package gitrepo

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// splicer builds a new version of some bytes from runs of the old version and
// insertions. Knowing where the changes are, it gets Git's delta between the
// two without searching for it.
type splicer struct {
	old, data    []byte
	instructions []byte
}

// keep appends old[from:to].
func (s *splicer) keep(from, to int) {
	const (
		maxCopy = 0xffff
		opCopy  = 0b1011_1111 // with four bytes of offset and two of length
	)
	s.data = append(s.data, s.old[from:to]...)
	for ; from < to; from += maxCopy {
		n := min(to-from, maxCopy)
		s.instructions = append(s.instructions, opCopy)
		s.instructions = binary.LittleEndian.AppendUint32(s.instructions, uint32(from))
		s.instructions = binary.LittleEndian.AppendUint16(s.instructions, uint16(n))
	}
}

func (s *splicer) insert(p []byte) {
	const maxInsert = 0x7f
	s.data = append(s.data, p...)
	for len(p) > 0 && len(s.old) > 0 {
		n := min(len(p), maxInsert)
		s.instructions = append(append(s.instructions, byte(n)), p[:n]...)
		p = p[n:]
	}
}

// delta is meaningful only if the old version is not empty.
func (s *splicer) delta() []byte {
	header := binary.AppendUvarint(nil, uint64(len(s.old)))
	header = binary.AppendUvarint(header, uint64(len(s.data)))
	return append(header, s.instructions...)
}

// spliceMiddle makes data from old by replacing what lies between their common ends.
func spliceMiddle(old, data []byte) *splicer {
	head, tail := commonPrefix(old, data), 0
	for tail < min(len(old), len(data))-head && old[len(old)-1-tail] == data[len(data)-1-tail] {
		tail++
	}
	s := &splicer{old: old, data: make([]byte, 0, len(data))}
	s.keep(0, head)
	s.insert(data[head : len(data)-tail])
	s.keep(len(old)-tail, len(old))
	return s
}

func commonPrefix(a, b []byte) int {
	const stride = 256
	n, limit := 0, min(len(a), len(b))
	for n+stride <= limit && bytes.Equal(a[n:n+stride], b[n:n+stride]) {
		n += stride
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

// deltaResultSize reads the size that a delta claims to produce.
func deltaResultSize(delta []byte) uint64 {
	_, n := binary.Uvarint(delta)
	size, _ := binary.Uvarint(delta[max(n, 0):])
	return size
}

// applyDelta writes the result of a delta over buffer, which must not overlap
// base. go-git's PatchDelta regrows a new buffer for each link of a chain,
// which costs several times the copying.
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
