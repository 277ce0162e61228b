package gitrepo

import (
	"crypto/ed25519"
	"crypto/rand"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func newSigner(t *testing.T) ssh.Signer {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	return must(ssh.NewSignerFromKey(key))(t)
}

func keyText(s ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(s.PublicKey())))
}

func trusts(t *testing.T, knownHosts, authority string, key ssh.PublicKey) bool {
	u := must(ParseURL("ssh://" + authority + "/shop"))(t)
	keys, err := hostKeysFor(knownHosts, u)
	if err == nil {
		err = keys.verify(u.address(), &net.TCPAddr{}, key)
	}
	if err != nil {
		wantError(t, err, "known_hosts", "ssh-keyscan")
	}
	return err == nil
}

func TestHostPatterns(t *testing.T) {
	const usual, other, v6, v6Other = "git.example.org", "git.example.org:2222", "[::1]", "[::1]:2222"
	host := newSigner(t)
	for patterns, want := range map[string][]string{
		"git.example.org":          {usual},
		"GIT.Example.org":          {usual},
		"[GIT.example.org]:22":     {usual},
		"[git.example.org]:2222":   {other},
		"::1,[::1]:2222":           {v6, v6Other},
		"*":                        {usual, other, v6, v6Other},
		"*.example.org":            {usual},
		"*.example.org*":           {usual, other},
		"[gi?.example.org]:*":      {other},
		"*,!*GIT.example.org*":     {v6, v6Other},
		"*,![*]:2222":              {usual, v6},
		"!example.com":             nil,
		"example.org,git.example.": nil,

		knownhosts.HashHostname("git.example.org"):        {usual},
		knownhosts.HashHostname("[git.example.org]:2222"): {other},
		knownhosts.HashHostname("::1"):                    {v6},
	} {
		t.Run(patterns, func(t *testing.T) {
			var got []string
			for _, authority := range []string{usual, other, v6, v6Other} {
				if trusts(t, patterns+"\t"+keyText(host)+"\r\n", authority, host.PublicKey()) {
					got = append(got, authority)
				}
			}
			equal(t, want, got)
		})
	}
}

func TestHostKeyMarkers(t *testing.T) {
	host, ca := newSigner(t), newSigner(t)
	cert := &ssh.Certificate{Key: host.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"example.org"}, ValidBefore: ssh.CertTimeInfinity}
	check(t, cert.SignCert(rand.Reader, ca))
	fill := strings.NewReplacer("HOST", keyText(host), "CA", keyText(ca), "OTHER", keyText(newSigner(t)), ";", "\r\n")
	for lines, want := range map[string][]string{
		"* HOST":                               {"key"},
		"#* HOST;* OTHER":                      nil,
		"# *;nonsense;@revoked;  * HOST a b c": {"key"},
		"@unknown * HOST;* OTHER":              nil,
		"* HOST;* OTHER;@revoked x HOST":       nil,
		"@cert-authority * CA":                 {"certificate"},
		"@cert-authority * CA;* HOST":          {"key", "certificate"},
		"@cert-authority *.com CA;* OTHER":     nil,
		"@cert-authority * CA;@revoked * CA":   nil,
		"@cert-authority * CA;@revoked * HOST": nil,
		"@cert-authority * HOST;* OTHER":       nil,
		"* CA":                                 nil,

		strings.Repeat("example.com OTHER;", 2000) + "* HOST": {"key"}, // more than a pipe holds
	} {
		t.Run(lines[:min(len(lines), 40)], func(t *testing.T) {
			var got []string
			if trusts(t, fill.Replace(lines), "example.org:2222", host.PublicKey()) {
				got = append(got, "key")
			}
			if trusts(t, fill.Replace(lines), "example.org:2222", cert) {
				got = append(got, "certificate")
			}
			equal(t, want, got)
		})
	}
}
