package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

func FuzzParseURL(f *testing.F) {
	f.Add("https://bob@example.org:8443/shop.git")
	f.Add("git@[::1]:shop")
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := ParseURL(text); err == nil && (u.Host() == "" || u.defaultPort() == "") {
			t.Errorf("accepted %q as %#v", text, u)
		}
	})
}

func FuzzKnownHosts(f *testing.F) {
	f.Add("example.org,!|1|a|b ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := hostKeysFor(text, URL{host: "example.org"}); err != nil {
			wantError(t, err, "ssh-keyscan")
		}
	})
}

func FuzzAdvertisement(f *testing.F) {
	f.Add(append(appendPacket(nil, "%s refs/heads/main\x00shallow\n", Hash{1}), flushPacket...))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := readAdvertisement(bytes.NewReader(data), Remote{Branch: "main"})
		if err == nil && a.tip().Exists && !strings.Contains(strings.ToLower(string(data)), a.branch.String()+" refs/heads/main") {
			t.Errorf("found %s in %q", a.branch, data)
		}
	})
}

func FuzzSplice(f *testing.F) {
	f.Add([]byte("one two three"), []byte("one 2 three"))
	f.Add(bytes.Repeat([]byte("ab"), 70_000), bytes.Repeat([]byte("ab"), 70_100))
	f.Fuzz(func(t *testing.T, old, data []byte) {
		s := spliceMiddle(old, data)
		equal(t, string(data), string(s.data))
		if len(old) > 0 && len(data) > 0 {
			equal(t, string(data), string(must(packfile.PatchDelta(old, s.delta()))(t)))
		}
	})
}

func FuzzApplyDelta(f *testing.F) {
	large := bytes.Repeat([]byte("0123456789"), 20_000)
	f.Add(large, packfile.DiffDelta(large, append([]byte("x"), large[5:]...)))
	for _, delta := range []string{"\x03\x02\x91\x01\x02", "\x03\x02\x91\x02\x02", "\x03\x02\x91\x01", "\x03\x02\x03ab", "\x03\x02\x01a", "\x03\x01\x00a", "\x04\x01\x01a", "\x03"} {
		f.Add([]byte("abc"), []byte(delta))
	}
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		if size := deltaResultSize(delta); len(base) == 0 || size == 0 || size > 1<<20 {
			return // go-git refuses empty objects, and the pack reader huge ones
		}
		want, wantErr := packfile.PatchDelta(base, delta)
		got, err := applyDelta(nil, base, delta)
		if (err == nil) != (wantErr == nil) || !bytes.Equal(want, got) {
			t.Errorf("got %.40q, %v; go-git gives %.40q, %v", got, err, want, wantErr)
		}
	})
}

// FuzzFetchedObjects checks that whatever a fetch admits can be read in full.
func FuzzFetchedObjects(f *testing.F) {
	blob := []byte("content")
	f.Add(treeEntry{[]byte(modeFile), []byte("a"), hashObject(plumbing.BlobObject, blob)}.appendTo(nil), "committer a <b> 1 +0000\n\nmessage", []byte{7, 3, 0x90, 3})
	f.Fuzz(func(t *testing.T, tree []byte, commitRest string, delta []byte) {
		commit := []byte("tree " + hashObject(plumbing.TreeObject, tree).String() + "\n" + commitRest)
		blobID, head := hashObject(plumbing.BlobObject, blob), hashObject(plumbing.CommitObject, commit)
		w := packWriter{out: bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x04")}
		w.write(plumbing.REFDeltaObject, blobID[:], delta)
		w.write(plumbing.CommitObject, nil, commit)
		w.write(plumbing.TreeObject, nil, tree)
		w.write(plumbing.BlobObject, nil, blob)
		sum := sha1.Sum(w.out.Bytes())
		w.out.Write(sum[:])

		r := New(Remote{})
		p, err := r.store.readPack(t.Context(), w.out, r.limits)
		if err != nil || r.store.adoptPack(t.Context(), p, Hash{}) != nil {
			equal(t, 0, len(r.store.commits))
			return
		}
		for _, e := range must(r.List(head, "."))(t) {
			equal(t, e, must(r.Stat(head, e.Path))(t))
		}
	})
}
