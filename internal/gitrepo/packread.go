package gitrepo

import (
	"bytes"
	"context"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"backflow.dev/backflow/internal/memory"
)

// pack is a fetched pack, not yet in the store.
type pack struct {
	objects objectSet
	commits []*commit // in the server's order
	// unresolved says that some deltas have a base that we do not hold.
	unresolved bool
}

// packedDelta is a delta that is yet to be applied.
type packedDelta struct {
	offset int64
	data   []byte
}

// deltaBase names a delta's base, by hash or by its place in the pack.
type deltaBase struct {
	id     Hash
	offset int64
}

// packReader reads a pack in one pass and within limits, and outlives a missing
// base. go-git's parser tells an object's size only after it has inflated it.
type packReader struct {
	pack
	store    *store
	limits   limits
	bytes    int64
	heap     memory.Guard
	byOffset map[int64]*object
	waiting  map[deltaBase][]packedDelta
}

func (s *store) readPack(ctx context.Context, in io.Reader, l limits) (pack, error) {
	r := packReader{
		pack: pack{objects: objectSet{}}, store: s, limits: l, heap: memory.Guard{Heap: l.heapBytes},
		byOffset: map[int64]*object{}, waiting: map[deltaBase][]packedDelta{},
	}
	scanner := packfile.NewScanner(in)
	_, count, err := scanner.Header()
	if err != nil {
		return pack{}, err
	}
	for range count {
		if err := r.next(ctx, scanner); err != nil {
			return pack{}, err
		}
	}
	if _, err := scanner.Checksum(); err != nil {
		return pack{}, err
	}
	r.unresolved = len(r.waiting) > 0
	return r.pack, nil
}

func (r *packReader) next(ctx context.Context, scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if err := r.checkSize(uint64(header.Length)); err != nil {
		return err
	}
	if err := r.charge(header.Length + objectOverhead); err != nil {
		return err
	}
	body := bytes.NewBuffer(make([]byte, 0, header.Length))
	if _, _, err := scanner.NextObject(writerOnly{body}); err != nil {
		return err
	}
	data := body.Bytes()
	if !header.Type.IsDelta() {
		o := r.store.newObject(plumbing.ComputeHash(header.Type, data), header.Type, data, nil, nil)
		if err := r.add(o, data, header.Offset); err != nil {
			return err
		}
		return r.resolve(ctx, deltaBase{id: o.id}, deltaBase{offset: header.Offset})
	}
	base := deltaBase{header.Reference, header.OffsetReference}
	r.waiting[base] = append(r.waiting[base], packedDelta{header.Offset, data})
	return r.resolve(ctx, base)
}

// writerOnly hides a Buffer's ReadFrom, which would grow it past its exact size.
type writerOnly struct{ io.Writer }

// resolve applies the deltas that wait for any of these bases, if it has
// arrived, and then the deltas that waited for their results.
func (r *packReader) resolve(ctx context.Context, bases ...deltaBase) error {
	for len(bases) > 0 {
		key := bases[len(bases)-1]
		bases = bases[:len(bases)-1]
		deltas := r.waiting[key]
		if len(deltas) == 0 {
			continue
		}
		base := r.find(key)
		if base == nil {
			continue
		}
		delete(r.waiting, key)
		for _, delta := range deltas {
			if err := ctx.Err(); err != nil {
				return err
			}
			o, err := r.patch(base, delta)
			if err != nil {
				return err
			}
			bases = append(bases, deltaBase{id: o.id}, deltaBase{offset: delta.offset})
		}
	}
	return nil
}

func (r *packReader) find(key deltaBase) *object {
	if key.id.IsZero() {
		return r.byOffset[key.offset]
	}
	if o := r.objects[key.id]; o != nil {
		return o
	}
	return r.store.lookup(key.id)
}

func (r *packReader) patch(base *object, delta packedDelta) (*object, error) {
	if err := r.checkSize(deltaResultSize(delta.data)); err != nil {
		return nil, err
	}
	if err := r.admit(int64(deltaResultSize(delta.data))); err != nil {
		return nil, err
	}
	old, err := r.store.content(base)
	if err != nil {
		return nil, err
	}
	data, err := applyDelta(nil, old, delta.data)
	if err != nil {
		return nil, err
	}
	id := plumbing.ComputeHash(base.kind, data)
	if base.kind == plumbing.CommitObject {
		base = &object{kind: base.kind} // a commit's message points into its data, so it stays whole
	}
	o := r.store.newObject(id, base.kind, data, base, delta.data)
	if o.base == nil {
		if err := r.charge(int64(len(data) - len(delta.data))); err != nil {
			return nil, err
		}
	}
	return o, r.add(o, data, delta.offset)
}

func (r *packReader) add(o *object, data []byte, offset int64) error {
	r.objects[o.id], r.byOffset[offset] = o, o
	if o.kind != plumbing.CommitObject {
		return nil
	}
	c, err := parseCommit(o, data)
	if err == nil {
		r.commits = append(r.commits, c)
	}
	return err
}

func (r *packReader) checkSize(size uint64) error {
	if size > uint64(r.limits.objectBytes) {
		return failf(errTooLarge, "the branch has a file larger than %d MiB; remove it, or use a repository without it", r.limits.objectBytes>>20)
	}
	return nil
}

func (r *packReader) charge(size int64) error {
	if r.bytes += size; r.bytes > r.limits.fetchBytes {
		remedy := ""
		if r.limits.fetchBytes < maxFetchBytes {
			remedy = ", or raise the operator's memory limit"
		}
		return failf(errTooLarge, "the branch holds more than %d MiB; use a branch or repository with less in it%s", r.limits.fetchBytes>>20, remedy)
	}
	return r.admit(size)
}

func (r *packReader) admit(size int64) error {
	if r.heap.Admits(size) {
		return nil
	}
	return failf(errNoMemory, "the branch does not fit in memory beside the operator's other work; raise its memory limit, or move the branch to another shard")
}
