package gitrepo

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"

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

// FuzzPushReport checks that a push succeeds only on the server's word for its own branch.
func FuzzPushReport(f *testing.F) {
	const ref = "refs/heads/main"
	for _, verdict := range []string{"ok " + ref, "ng " + ref + " hook declined", "ok " + ref + "2", "unpack failed"} {
		report := append(appendPacket(appendPacket(nil, "unpack ok\n"), "%s\n", verdict), flushPacket...)
		f.Add(report, false)
		f.Add(append(appendPacket(appendPacket(nil, "\x02from a hook\n"), "\x01%s", report), flushPacket...), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, multiplexed bool) {
		s, said := &session{in: bufio.NewReader(bytes.NewReader(data))}, data
		if multiplexed {
			s.capabilities = []string{capSideband}
			said, _ = io.ReadAll(newSideband(bytes.NewReader(data), &transcript{}))
		}
		refused, err := readReport(s, ref)
		has := func(text []byte) bool { return bytes.Contains(bytes.ToLower(said), text) }
		switch {
		case err != nil:
		case refused == nil && !has(appendPacket(nil, "ok %s\n", ref)) && !has(appendPacket(nil, "ok %s", ref)),
			refused != nil && !has([]byte("ng "+ref+" ")) && !has([]byte("unpack ")):
			t.Errorf("%q gives the verdict %v", data, refused)
		case refused != nil && strings.ContainsFunc(refused.Error(), unicode.IsControl):
			t.Errorf("the refusal is not one printable line: %q", refused)
		}
	})
}

// FuzzFetchAnswer covers all of an answer: negotiation, side bands and the pack.
func FuzzFetchAnswer(f *testing.F) {
	var w packWriter
	w.write(plumbing.BlobObject, nil, []byte("content"))
	packed := bytes.Join(w.finish(), nil)
	f.Add(append(appendPacket(nil, "NAK\n"), packed...))
	f.Add(appendPacket(append(appendPacket(nil, "shallow %s", Hash{1}), flushPacket...), "\x01%s", packed))
	f.Fuzz(func(t *testing.T, data []byte) {
		in, err := skipToPack(bufio.NewReader(bytes.NewReader(data)))
		if err != nil {
			return
		}
		s := newStore()
		p, _ := s.readPack(t.Context(), in, limitsWithin(1<<20))
		for id, o := range p.objects {
			if content := must(s.content(o))(t); plumbing.ComputeHash(o.kind, content) != id {
				t.Errorf("%s has the content %q", id, content)
			}
		}
	})
}

// FuzzSecrets checks that no value gets into an error.
func FuzzSecrets(f *testing.F) {
	for _, key := range []string{"identity", "known_hosts", "ca.crt", "tls.key", "bearerToken", "githubAppPrivateKey"} {
		f.Add(key, "-----BEGIN OPENSSH PRIVATE KEY-----\n", "\n-----END OPENSSH PRIVATE KEY-----\n")
		f.Add(key, pgpPrivateKeyHeader+"\n\n", "")
	}
	f.Fuzz(func(t *testing.T, key, before, after string) {
		data := secret(key, before+"hunter22"+after)
		_, credentialsErr := ParseCredentials(data)
		_, signingErr := ParseSigningKey(data)
		if err := errors.Join(credentialsErr, signingErr); err != nil && strings.Contains(err.Error(), "hunter22") {
			t.Errorf("the error holds the value: %v", err)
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
	f.Add(treeEntry{[]byte(modeFile), []byte("a"), plumbing.ComputeHash(plumbing.BlobObject, blob)}.appendTo(nil), "committer a <b> 1 +0000\n\nmessage", []byte{7, 3, 0x90, 3})
	f.Fuzz(func(t *testing.T, tree []byte, commitRest string, delta []byte) {
		commit := []byte("tree " + plumbing.ComputeHash(plumbing.TreeObject, tree).String() + "\n" + commitRest)
		blobID, head := plumbing.ComputeHash(plumbing.BlobObject, blob), plumbing.ComputeHash(plumbing.CommitObject, commit)
		var w packWriter
		w.write(plumbing.REFDeltaObject, blobID[:], delta)
		w.write(plumbing.CommitObject, nil, commit)
		w.write(plumbing.TreeObject, nil, tree)
		w.write(plumbing.BlobObject, nil, blob)
		packed := w.finish()

		r := New(Remote{})
		p, err := r.store.readPack(t.Context(), &packed, r.limits)
		if err != nil || r.store.adoptPack(t.Context(), p, Hash{}) != nil {
			equal(t, 0, len(r.store.commits))
			return
		}
		for _, e := range must(r.List(head, "."))(t) {
			equal(t, e, must(r.Stat(head, e.Path))(t))
		}
	})
}
