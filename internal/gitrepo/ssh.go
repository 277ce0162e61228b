package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// sshTransport runs each exchange as a session on one lasting connection.
// The ssh package takes no context, so ending one closes the connection.
type sshTransport struct {
	url    URL
	keys   hostKeys
	config *ssh.ClientConfig
	client *ssh.Client
	dialer dialer
}

func newSSHTransport(remote Remote) (transport, error) {
	signer, err := remote.Credentials.signer()
	if err != nil {
		return nil, err
	}
	keys, err := hostKeysFor(remote.Credentials.knownHosts, remote.URL)
	if err != nil {
		return nil, err
	}
	return &sshTransport{url: remote.URL, keys: keys, dialer: cmp.Or[dialer](remote.network, &net.Dialer{}), config: &ssh.ClientConfig{
		User:              cmp.Or(remote.URL.user, "git"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback:   keys.verify,
		HostKeyAlgorithms: keys.algorithms,
	}}, nil
}

func (t *sshTransport) close() {
	if t.client != nil {
		_ = t.client.Close()
		t.client = nil
	}
}

func (t *sshTransport) open(ctx context.Context, s service, alive func()) (exchange, error) {
	if t.client != nil {
		if e, err := t.start(ctx, s, alive); err == nil {
			return e, nil
		}
		t.close() // hosts drop idle connections
	}
	if err := t.dial(ctx); err != nil {
		return nil, err
	}
	alive()
	return t.start(ctx, s, alive)
}

func (t *sshTransport) dial(ctx context.Context) error {
	conn, err := t.dialer.DialContext(ctx, "tcp", t.url.address())
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	client, channels, requests, err := ssh.NewClientConn(conn, t.url.address(), t.config)
	if err == nil {
		t.client = ssh.NewClient(client, channels, requests)
		return nil
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && mismatch.What == "host key" {
		return failf(nil, "%s has no host key of a type that known_hosts lists for it; %s", t.url.authority(), t.keys.remedy())
	}
	if strings.Contains(err.Error(), "unable to authenticate") {
		return failf(ErrDenied, "%s did not accept the SSH key for user %s; add its public key to the repository, with write access",
			t.url.authority(), t.config.User)
	}
	return err
}

func (t *sshTransport) start(ctx context.Context, s service, alive func()) (exchange, error) {
	client := t.client
	e := &sshExchange{transport: t, alive: alive, hangUp: func() { _ = client.Close() }}
	e.release = context.AfterFunc(ctx, e.hangUp)
	if err := e.start(client, string(s)+" '"+strings.ReplaceAll(t.url.path, "'", `'\''`)+"'"); err != nil {
		e.release()
		t.close()
		return nil, err
	}
	return e, nil
}

// sshExchange is one remote command.
type sshExchange struct {
	transport *sshTransport
	alive     func()
	hangUp    func()
	release   func() bool // stops the context from hanging up
	session   *ssh.Session
	stdin     io.WriteCloser
	stdout    io.Reader
	stderr    transcript
	sent      bool
	ended     error
}

func (e *sshExchange) start(client *ssh.Client, command string) (err error) {
	if e.session, err = client.NewSession(); err != nil {
		return err
	}
	if e.stdin, err = e.session.StdinPipe(); err != nil {
		return err
	}
	if e.stdout, err = e.session.StdoutPipe(); err != nil {
		return err
	}
	e.session.Stderr = &e.stderr
	return e.session.Start(command)
}

// Read ends with the command's own words, if it failed.
func (e *sshExchange) Read(p []byte) (int, error) {
	if e.ended != nil {
		return 0, e.ended
	}
	n, err := e.stdout.Read(p)
	if e.ended = err; errors.Is(err, io.EOF) {
		if e.session.Wait() != nil && len(e.stderr.text) > 0 {
			e.ended = refusal(e.transport.url.authority(), e.stderr.String())
		}
	}
	return n, e.ended
}

func (e *sshExchange) send(request net.Buffers) error {
	e.sent = true
	// A server that stops reading has said why, and reading finds that out.
	_, _ = io.Copy(e.stdin, progressReader{&request, e.alive})
	return nil
}

// close lets the command end by itself: hosts count one that is cut off as
// failed, and may still be running the hooks that follow a push.
func (e *sshExchange) close() {
	const patience = 2 * time.Second
	timer := time.AfterFunc(patience, e.hangUp)
	if !e.sent {
		_, _ = io.WriteString(e.stdin, flushPacket)
	}
	_ = e.stdin.Close()
	_, _ = io.Copy(io.Discard, e)
	_ = e.session.Close()
	// A hang-up runs in its own goroutine, so the connection may still work for a
	// moment. The next exchange must not start on it.
	if inTime, released := timer.Stop(), e.release(); !inTime || !released {
		e.transport.close()
	}
}
