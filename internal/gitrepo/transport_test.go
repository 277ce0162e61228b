package gitrepo

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// wantSteadyFailure checks the kind and words of an error, and that a retry gives the same text.
func wantSteadyFailure(t *testing.T, remote Remote, kind error, words ...string) {
	t.Helper()
	err := checkPush(t, remote)
	wantKind(t, err, kind)
	wantError(t, err, words...)
	equal(t, err.Error(), fmt.Sprint(checkPush(t, remote)))
}

func TestHTTPSCredentials(t *testing.T) {
	f := newFixture(t, gitserver.Options{
		TLS: true, Username: "alice", Password: "rw", ReadOnlyUsername: "bob", ReadOnlyPassword: "ro", BearerToken: "token",
	})
	url, ca := f.origin.URL, string(f.server.CA())
	for _, remote := range []Remote{
		remoteAt(t, url, "ca.crt", ca, "username", "alice", "password", "rw\n"),
		remoteAt(t, url+"/", "caFile", ca, "username", "alice", "password", "wrong", "bearerToken", "token"),
		remoteAt(t, strings.Replace(url, "://", "://alice@", 1), "ca.crt", ca, "password", "rw"),
	} {
		f.SetRemote(remote)
		f.agrees(f.publish(f.fetched(), files{"url": remote.URL.String()}).Commit)
	}
	reader := remoteAt(t, url, "ca.crt", ca, "username", "bob", "password", "ro")
	must(open(t, reader).Fetch(t.Context()))(t)
	wantSteadyFailure(t, reader, ErrDenied, "403", "Write access")
	wantSteadyFailure(t, remoteAt(t, url, "ca.crt", ca), ErrDenied, "401", "needs credentials")
	wantSteadyFailure(t, remoteAt(t, url, "ca.crt", ca, "username", "alice", "password", "x"), ErrDenied, "401")
	wantSteadyFailure(t, remoteAt(t, url+"x", "ca.crt", ca), ErrDenied, "404", "check the URL")
	wantSteadyFailure(t, remoteAt(t, url, "bearerToken", "token", "insecure", "true"), nil, "certificate", "ca.crt")
}

func TestClientCertificates(t *testing.T) {
	f := newFixture(t, gitserver.Options{RequireClientCert: true})
	url, ca := f.origin.URL, string(f.server.CA())
	cert, key := f.server.ClientCert()
	check(t, checkPush(t, remoteAt(t, url, "ca.crt", ca, "tls.crt", string(cert), "tls.key", string(key))))
	check(t, checkPush(t, remoteAt(t, url, "ca.crt", ca, "tlsClientCertData", string(cert), "tlsClientCertKey", string(key))))
	check(t, checkPush(t, remoteAt(t, url, "caFile", ca, "certFile", string(cert), "keyFile", string(key))))
	wantSteadyFailure(t, remoteAt(t, url, "ca.crt", ca), ErrDenied, "tls.crt")
}

func TestPlainHTTPCarriesCredentialsOnlyWhenAllowed(t *testing.T) {
	f := newFixture(t, gitserver.Options{Username: "alice", Password: "rw"})
	remote := remoteAt(t, f.origin.URL, "username", "alice", "password", "rw")
	wantSteadyFailure(t, remote, nil, "spec.insecure")
	equal(t, 0, f.server.Connections())
	remote.AllowPlainHTTP = true
	check(t, checkPush(t, remote))
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	f := newFixture(t, gitserver.Options{TLS: true, BearerToken: "token"})
	other, plain := newFixture(t, gitserver.Options{TLS: true}), newFixture(t, gitserver.Options{})
	old := must(f.server.Create("old"))(t)
	redirect := func(to string) {
		old.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
			http.Redirect(w, req, to+"/info/refs?"+req.URL.RawQuery, http.StatusMovedPermanently)
		})
	}
	f.SetRemote(remoteAt(t, old.URL, "ca.crt", string(f.server.CA())+string(other.server.CA()), "bearerToken", "token"))
	redirect(f.origin.URL)
	f.agrees(f.publish(f.fetched(), files{"a": "1"}).Commit)

	for _, to := range []string{
		other.origin.URL, plain.origin.URL, old.URL,
		strings.Replace(f.origin.URL, "https", "http", 1), strings.Replace(f.origin.URL, "127.0.0.1", "localhost", 1),
	} {
		redirect(to)
		wantSteadyFailure(t, f.remote, nil, "redirect", "spec.url")
	}
	equal(t, 0, other.server.Connections()+plain.server.Connections())
}

func TestServersThatAreNotGit(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.origin.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, "<html>Sign in</html>")
	})
	wantSteadyFailure(t, f.remote, nil, "clone URL")
	wantSteadyFailure(t, remoteAt(t, strings.Replace(f.origin.URL, "http", "https", 1)), nil, "does not speak TLS")

	f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Error(w, "bad "+req.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	echoed := remoteAt(t, f.origin.URL, "bearerToken", "a-long-token")
	echoed.AllowPlainHTTP = true
	wantSteadyFailure(t, echoed, ErrDenied, "bad Bearer ***")

	f.origin.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusForbidden)
	})
	wantSteadyFailure(t, f.remote, nil, "fewer requests")

	f.origin.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	wantSteadyFailure(t, f.remote, nil, "closed the connection")
	f.stopServer()
	wantSteadyFailure(t, f.remote, nil, "connection refused")
}

func TestHostKeys(t *testing.T) {
	f := newSSHFixture(t)
	name, key, _ := strings.Cut(f.ssh.KnownHostEd25519, " ")
	_, otherKey, _ := strings.Cut(must(f.server.StartSSH())(t).KnownHostEd25519, " ")
	with := func(knownHosts string) Remote {
		return remoteAt(t, f.ssh.URL(f.origin), "ssh-privatekey", string(f.ssh.ClientKey), "known_hosts", knownHosts)
	}
	for _, knownHosts := range []string{
		f.ssh.KnownHostEd25519,
		f.ssh.KnownHostECDSA,
		knownhosts.HashHostname(name) + " " + key,
		"# comment\nnonsense\n\nexample.org," + name + " " + strings.TrimSpace(key) + " a comment of some words\r\n",
		"[127.0.0.?]:* " + key,
		name + " " + otherKey + name + " " + key,
	} {
		check(t, checkPush(t, with(knownHosts)))
	}
	wantSteadyFailure(t, with(name+" "+otherKey), nil, "does not match known_hosts", "SHA256:")
	for _, knownHosts := range []string{
		"", "127.0.0.1 " + key, "*,!" + name + " " + key, name + " " + key + "@revoked * " + key,
	} {
		wantSteadyFailure(t, with(knownHosts), nil, "no known_hosts line", "ssh-keyscan -p")
	}
	wantSteadyFailure(t, with("@cert-authority * "+key), nil, "no host key of a type")
}

func TestHostCertificates(t *testing.T) {
	ca, u := newSigner(t), must(ParseURL("git@example.org:shop"))(t)
	keys := must(hostKeysFor("@cert-authority *.org "+string(ssh.MarshalAuthorizedKey(ca.PublicKey())), u))(t)
	verify := func(signer ssh.Signer, host string) error {
		cert := &ssh.Certificate{Key: newSigner(t).PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{host}, ValidBefore: ssh.CertTimeInfinity}
		check(t, cert.SignCert(rand.Reader, signer))
		return keys.verify(u.address(), nil, cert)
	}
	check(t, verify(ca, "example.org"))
	wantError(t, verify(ca, "other.example.org"), "does not match")
	wantError(t, verify(newSigner(t), "example.org"), "does not match")
}

func TestSSHCredentials(t *testing.T) {
	f := newSSHFixture(t)
	url, hosts := f.ssh.URL(f.origin), string(f.ssh.KnownHosts())
	stranger := must(f.server.StartSSH())(t).ClientKey
	wantSteadyFailure(t, remoteAt(t, url, "sshPrivateKey", string(stranger), "known_hosts", hosts), ErrDenied, "did not accept the SSH key")
	wantSteadyFailure(t, remoteAt(t, url, "identity", string(f.ssh.ReadOnlyKey), "known_hosts", hosts), ErrDenied, "read-only")
	wantSteadyFailure(t, remoteAt(t, url+"x", "identity", string(f.ssh.ClientKey), "known_hosts", hosts), ErrDenied, "not found")

	key := must(ssh.ParseRawPrivateKey(f.ssh.ClientKey))(t)
	locked := string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("phrase")))(t)))
	check(t, checkPush(t, remoteAt(t, url, "identity", locked, "password", "phrase", "known_hosts", hosts)))
	_, err := ParseCredentials(secret("identity", locked))
	wantError(t, err, "passphrase")
}

func TestSSHReconnectsAfterAnIdleDrop(t *testing.T) {
	f := newSSHFixture(t)
	tip := f.publish(f.fetched(), files{"a": "1"})
	f.ssh.Disconnect()
	f.agrees(f.publish(tip, files{"a": "2"}).Commit)
	equal(t, 2, f.server.Connections())
}

// A context hangs up from another goroutine, which may run after the next exchange has begun.
func TestSSHConnectionOfACancelledExchangeIsNotUsedAgain(t *testing.T) {
	f := newSSHFixture(t)
	s := must(f.connect(t.Context(), uploadPack))(t)
	check(t, s.send(net.Buffers{[]byte(flushPacket)}))
	must(io.ReadAll(s.in))(t) // the command has ended, so closing waits for nothing
	s.cancel(errTooLarge)
	s.close()
	if f.link.transport.(*sshTransport).client != nil {
		t.Error("the transport keeps a connection that is being closed")
	}
	f.fetched()
	equal(t, 2, f.server.Connections())
}

// wantGivesUp checks that a call that hangs ends with its context, and by itself.
func wantGivesUp(t *testing.T, r *Repo, call func(context.Context) error) {
	t.Helper()
	r.limits.silence = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with a deadline: %v", err)
	}
	r.limits.silence = 200 * time.Millisecond
	wantError(t, call(t.Context()), "was silent")
}

func TestPeerThatNeverSpeaks(t *testing.T) {
	key := must(newFixture(t, gitserver.Options{}).server.StartSSH())(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t) // the kernel accepts; nobody answers
	defer listener.Close()
	_, hostKey, _ := strings.Cut(key.KnownHostEd25519, " ")
	address := "://" + listener.Addr().String() + "/shop"
	for _, remote := range []Remote{
		remoteAt(t, "http"+address), remoteAt(t, "https"+address),
		remoteAt(t, "ssh"+address, "identity", string(key.ClientKey), "known_hosts", "* "+hostKey),
	} {
		r := open(t, remote)
		wantGivesUp(t, r, func(ctx context.Context) error { _, err := r.Fetch(ctx); return err })
	}
}

func TestPeerThatFallsSilentInAPush(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		head := f.commit(Hash{}, files{"a": "1"})
		check(t, f.origin.SetHook("pre-receive", "while [ -e hooks/pre-receive ]; do sleep 0.05; done; exit 1"))
		wantGivesUp(t, f.Repo, func(ctx context.Context) error { return f.Push(ctx, Tip{}, head) })
		check(t, f.origin.SetHook("pre-receive", ""))
		f.limits = limitsWithin(math.MaxInt64)
		f.fetched() // the Repo has outlived both
	})
}

func TestSlowPeerIsWaitedFor(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.limits.silence = 2 * time.Second
		check(t, f.origin.SetHook("pre-receive", "for i in $(seq 25); do echo working; sleep 0.1; done"))
		f.agrees(f.publish(Tip{}, files{"a": "1"}).Commit)
	})
}
