package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// readKnownHosts skips the lines that it cannot read, as OpenSSH does. The library
// takes only a path, and the operator has nowhere to write, so it is given a pipe's.
func readKnownHosts(text string) (ssh.HostKeyCallback, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot read known_hosts: %w; check the operator's limit on open files", err)
	}
	defer r.Close() // also ends a write that the library did not wait for
	go func() {
		_, _ = io.WriteString(w, text)
		_ = w.Close()
	}()
	check, err := knownhosts.New(fmt.Sprint("/dev/fd/", r.Fd()))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read known_hosts through /dev/fd: %w; run the operator on Linux with /proc mounted, or use an https URL", failed.Err)
	}
	if err != nil { // its text may quote the Secret
		return nil, errors.New("the Secret's known_hosts has no valid line; fill it with the output of ssh-keyscan")
	}
	return check, nil
}

// spellOut replaces those patterns of a line that match name, which is host or
// [host]:port, with name. OpenSSH ignores case and lets a wildcard cover the
// port, and the library does neither.
func spellOut(line, name string) string {
	fields, at := strings.Fields(line), 0
	if len(fields) < 3 || fields[0][0] == '#' {
		return ""
	}
	if fields[0][0] == '@' {
		at = 1
	}
	patterns := strings.Split(fields[at], ",")
	for i, pattern := range patterns {
		pattern = strings.TrimPrefix(pattern, "!")
		glob := strings.ToLower(pattern)
		if host, ok := strings.CutSuffix(glob, "]:22"); ok {
			glob = strings.TrimPrefix(host, "[")
		}
		if ok, _ := path.Match(strings.ReplaceAll(glob, "[", `\[`), name); ok {
			patterns[i] = strings.TrimSuffix(patterns[i], pattern) + name
		}
	}
	fields[at] = strings.Join(patterns, ",")
	return strings.Join(fields, " ")
}

// hostKeys is what a known_hosts file says about one host.
type hostKeys struct {
	url   URL
	check ssh.HostKeyCallback
	// own has the fingerprints of the host's keys. The library would also take an authority's key for one.
	own []string
	// algorithms are those of the known keys, so that a server with several shows one that can be verified.
	algorithms []string
}

// noKey equals no key, so the library answers it with all that it knows for a host.
type noKey struct{ ssh.PublicKey }

func (noKey) Marshal() []byte { return nil }

func hostKeysFor(knownHosts string, u URL) (hostKeys, error) {
	name, lines := knownhosts.Normalize(u.address()), strings.Split(knownHosts, "\n")
	for i, line := range lines {
		lines[i] = spellOut(line, name)
	}
	check, err := readKnownHosts(strings.Join(lines, "\n"))
	if err != nil {
		return hostKeys{}, err
	}
	h, mismatch := hostKeys{url: u, check: check}, &knownhosts.KeyError{}
	errors.As(check(u.address(), &net.TCPAddr{}, noKey{}), &mismatch)
	for _, known := range mismatch.Want {
		switch {
		case strings.HasPrefix(lines[known.Line-1], "@cert-authority"):
			h.algorithms = append(h.algorithms, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
				ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
			continue
		case check(u.address(), &net.TCPAddr{}, known.Key) != nil: // revoked
			continue
		case known.Key.Type() == ssh.KeyAlgoRSA:
			h.algorithms = append(h.algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		h.algorithms, h.own = append(h.algorithms, known.Key.Type()), append(h.own, ssh.FingerprintSHA256(known.Key))
	}
	if len(h.algorithms) == 0 {
		return hostKeys{}, fmt.Errorf("the Secret has no known_hosts line for %s; %s", name, h.remedy())
	}
	return h, nil
}

func (h hostKeys) remedy() string {
	target := h.url.host
	if h.url.port != "" {
		target = "-p " + h.url.port + " " + target
	}
	return "check the output of `ssh-keyscan " + target + "` and put it under the Secret's key known_hosts"
}

// verify is an ssh.HostKeyCallback.
func (h hostKeys) verify(address string, remote net.Addr, key ssh.PublicKey) error {
	_, certified := key.(*ssh.Certificate)
	fingerprint := ssh.FingerprintSHA256(key)
	if !certified && !slices.Contains(h.own, fingerprint) || h.check(address, remote, key) != nil {
		return failf(nil, "the host key of %s (%s %s) does not match known_hosts; if it was changed on purpose, %s",
			h.url.authority(), key.Type(), fingerprint, h.remedy())
	}
	return nil
}
