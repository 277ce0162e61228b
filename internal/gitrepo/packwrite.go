package gitrepo

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"hash/adler32"
	"net"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// A compressor takes a megabyte, and builds its tables anew for each object. That
// does not pay for the start of a pack, nor for objects that are mostly hashes.
const (
	smallPack   = 8 << 10
	minDeflated = 512
)

// A pack is held in blocks of about this size. One buffer would need up to
// three times the pack's size as it grows.
const packBlock = 1 << 20

// packItem is an object to push. If delta is set, it makes the object from
// base, which is the version at the same path in the parent commit.
type packItem struct {
	object *object
	base   Hash
	delta  []byte
}

// pack returns a pack with the objects of commits, which are in order of
// descent. A thin pack has deltas against objects that only the server holds.
func (s *store) pack(ctx context.Context, commits []*commit, thin bool) (net.Buffers, error) {
	var w packWriter
	// chain holds what the server will have, with the length of its delta
	// chain. Sending any of these again could make the deltas a cycle.
	chain := map[Hash]int{}
	for _, c := range commits {
		for _, item := range c.introduced {
			if _, sent := chain[item.object.id]; sent {
				continue
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			length, inPack := chain[item.base]
			if item.delta != nil && (thin || inPack) && length < maxChain {
				chain[item.base], chain[item.object.id] = length, length+1
				w.write(plumbing.REFDeltaObject, item.base[:], item.delta)
				continue
			}
			data, err := s.content(item.object)
			if err != nil {
				return nil, err
			}
			chain[item.object.id] = 0
			w.write(item.object.kind, nil, data)
		}
	}
	return w.finish(), nil
}

// packWriter writes the entries of a pack. go-git's encoder cannot write a thin
// pack, so each edit would compress and send its whole directory.
type packWriter struct {
	blocks  net.Buffers
	out     bytes.Buffer // what follows blocks
	deflate *zlib.Writer
	count   uint32
}

func (w *packWriter) write(kind plumbing.ObjectType, base, data []byte) {
	header := []byte{byte(kind)<<4 | byte(len(data)&0x0f)}
	if rest := uint64(len(data)) >> 4; rest > 0 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, rest)
	}
	w.out.Write(header)
	w.out.Write(base)
	if len(data) < minDeflated || len(w.blocks) == 0 && w.out.Len()+len(data) < smallPack {
		w.out.Write(appendStored(w.out.AvailableBuffer(), data))
	} else {
		w.compress(data)
	}
	w.count++
	if w.out.Len() >= packBlock {
		w.blocks = append(w.blocks, bytes.Clone(w.out.Bytes()))
		w.out.Reset()
	}
}

// finish puts the header before the entries, and the checksum after them.
func (w *packWriter) finish() net.Buffers {
	header := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), w.count)
	pack := slices.Concat(net.Buffers{header}, w.blocks, net.Buffers{w.out.Bytes()})
	sum := sha1.New()
	for _, block := range pack {
		sum.Write(block)
	}
	return append(pack, sum.Sum(nil))
}

func (w *packWriter) compress(data []byte) {
	// The level is valid and a Buffer takes every write, so nothing here fails.
	if w.deflate == nil {
		w.deflate, _ = zlib.NewWriterLevel(&w.out, zlib.BestSpeed)
	}
	w.deflate.Reset(&w.out)
	_, _ = w.deflate.Write(data)
	_ = w.deflate.Close()
}

// appendStored appends a zlib stream of one uncompressed block, which holds less than 64 KiB.
func appendStored(dst, data []byte) []byte {
	const zlibHeader, lastBlock = "\x78\x01", 1
	dst = append(append(dst, zlibHeader...), lastBlock)
	dst = binary.LittleEndian.AppendUint16(dst, uint16(len(data)))
	dst = binary.LittleEndian.AppendUint16(dst, ^uint16(len(data)))
	return binary.BigEndian.AppendUint32(append(dst, data...), adler32.Checksum(data))
}
