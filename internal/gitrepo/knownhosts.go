package gitrepo

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	markerRevoked   = "revoked"
	markerAuthority = "cert-authority"
)

// knownHost is a line of a known_hosts file. The knownhosts package reads only
// from disk, and cannot say which algorithms it knows for a host.
type knownHost struct {
	marker   string
	patterns []string
	key      ssh.PublicKey
}

// parseKnownHosts skips the lines that it cannot read, as OpenSSH does.
func parseKnownHosts(text string) []knownHost {
	var hosts []knownHost
	for line := range strings.Lines(text) {
		// A comment of several words would be too many fields for the parser.
		fields, wanted := strings.Fields(line), 3
		if len(fields) > 0 && fields[0][0] == '@' {
			wanted++
		}
		line = strings.Join(fields[:min(wanted, len(fields))], " ")
		if marker, patterns, key, _, _, err := ssh.ParseKnownHosts([]byte(line)); err == nil {
			hosts = append(hosts, knownHost{marker, patterns, key})
		}
	}
	return hosts
}

// matches reports whether the line is about name, which is host or [host]:port.
func (k knownHost) matches(name string) bool {
	found := false
	for _, pattern := range k.patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchHost(pattern, name) {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

func matchHost(pattern, name string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		salt, sum, _ := strings.Cut(hashed, "|")
		key, err := base64.StdEncoding.DecodeString(salt)
		mac := hmac.New(sha1.New, key)
		mac.Write([]byte(name))
		return err == nil && sum == base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	if host, ok := strings.CutSuffix(pattern, "]:22"); ok {
		pattern = strings.TrimPrefix(host, "[")
	}
	ok, _ := path.Match(strings.NewReplacer("[", `\[`, "]", `\]`).Replace(strings.ToLower(pattern)), name)
	return ok
}

// hostKeys are the lines of a known_hosts file about one host.
type hostKeys struct {
	url   URL
	lines []knownHost
}

func hostKeysFor(knownHosts string, u URL) (hostKeys, error) {
	name := u.host
	if u.port != "" {
		name = "[" + u.host + "]:" + u.port
	}
	keys := hostKeys{url: u}
	for _, line := range parseKnownHosts(knownHosts) {
		if line.marker == markerRevoked || line.matches(name) {
			keys.lines = append(keys.lines, line)
		}
	}
	if len(keys.algorithms()) == 0 {
		return hostKeys{}, fmt.Errorf("the Secret has no known_hosts line for %s; %s", name, keys.remedy())
	}
	return keys, nil
}

func (h hostKeys) remedy() string {
	target := h.url.host
	if h.url.port != "" {
		target = "-p " + h.url.port + " " + target
	}
	return "check the output of `ssh-keyscan " + target + "` and put it under the Secret's key known_hosts"
}

// algorithms lists those of the known keys, so that a server with several
// keys shows one that can be verified.
func (h hostKeys) algorithms() []string {
	var names []string
	for _, line := range h.lines {
		switch {
		case line.marker == markerAuthority:
			names = append(names, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
				ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
		case line.marker != "" || h.has(markerRevoked, line.key):
		case line.key.Type() == ssh.KeyAlgoRSA:
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA)
		default:
			names = append(names, line.key.Type())
		}
	}
	return names
}

func (h hostKeys) has(marker string, key ssh.PublicKey) bool {
	return slices.ContainsFunc(h.lines, func(line knownHost) bool {
		return line.marker == marker && bytes.Equal(line.key.Marshal(), key.Marshal())
	})
}

// verify is an ssh.HostKeyCallback.
func (h hostKeys) verify(address string, remote net.Addr, key ssh.PublicKey) error {
	trusted := h.has("", key) && !h.has(markerRevoked, key)
	if cert, ok := key.(*ssh.Certificate); ok {
		checker := ssh.CertChecker{IsHostAuthority: func(ca ssh.PublicKey, _ string) bool {
			return h.has(markerAuthority, ca) && !h.has(markerRevoked, ca)
		}}
		trusted = !h.has(markerRevoked, cert.Key) && checker.CheckHostKey(address, remote, key) == nil
	}
	if !trusted {
		return failf(nil, "the host key of %s (%s %s) does not match known_hosts; if it was changed on purpose, %s",
			h.url.authority(), key.Type(), ssh.FingerprintSHA256(key), h.remedy())
	}
	return nil
}
