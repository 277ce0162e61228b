package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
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
	// spare yields a session that was opened ahead, which saves a round trip. It runs no command until it is used.
	spare <-chan sshSession
}

// sshSession has an error if the server did not open it.
type sshSession struct {
	ssh.Channel
	// succeeded yields once the session has ended.
	succeeded <-chan bool
	err       error
}

func openSession(client *ssh.Client) <-chan sshSession {
	opened := make(chan sshSession, 1)
	go func() {
		channel, requests, err := client.OpenChannel("session", nil)
		succeeded, ok := make(chan bool, 1), false
		if opened <- (sshSession{channel, succeeded, err}); err != nil {
			return
		}
		// OpenSSH sends its keepalives on any session, and one that is not answered blocks the whole connection.
		for request := range requests {
			ok = ok || request.Type == "exit-status" && bytes.Equal(request.Payload, make([]byte, 4))
			_ = request.Reply(false, nil)
		}
		succeeded <- ok
	}()
	return opened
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
	return &sshTransport{url: remote.URL, keys: keys, dialer: cmp.Or[dialer](remote.network, remote.Credentials.proxy), config: &ssh.ClientConfig{
		// The default leaves out the group exchange, so Azure DevOps would fall back on SHA-1.
		Config:            ssh.Config{KeyExchanges: append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)},
		User:              cmp.Or(remote.URL.user, "git"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback:   keys.verify,
		HostKeyAlgorithms: keys.algorithms,
	}}, nil
}

func (t *sshTransport) close() {
	if t.client != nil {
		_ = t.client.Close()
		t.client, t.spare = nil, nil
	}
}

func (t *sshTransport) open(ctx context.Context, s service, direct bool, alive func()) (exchange, error) {
	if t.client != nil {
		if e, err := t.start(ctx, s, direct, alive); err == nil {
			t.spare = openSession(t.client)
			return e, nil
		}
		// Hosts drop idle connections.
	}
	if err := t.dial(ctx); err != nil {
		return nil, err
	}
	alive()
	return t.start(ctx, s, direct, alive)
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

func (t *sshTransport) start(ctx context.Context, s service, direct bool, alive func()) (exchange, error) {
	client := t.client
	e := &sshExchange{transport: t, alive: alive, hangUp: func() { _ = client.Close() }}
	e.release = context.AfterFunc(ctx, e.hangUp)
	command := string(s) + " '" + strings.ReplaceAll(t.url.path, "'", `'\''`) + "'"
	var err error
	if t.spare != nil {
		err = e.start(<-t.spare, command, direct)
	}
	if t.spare == nil || err != nil { // a host may allow one session at a time, or end an idle one
		err = e.start(<-openSession(client), command, direct)
		if _, full := errors.AsType[*ssh.OpenChannelError](err); full { // the last one may only just be ending
			err = e.start(<-openSession(client), command, direct)
		}
	}
	if t.spare = nil; err != nil {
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
	channel   ssh.Channel
	// running has the goroutines that end with the command. They set stderr and succeeded.
	running   sync.WaitGroup
	stderr    transcript
	succeeded bool
	// sent is nil until there is a request, and closed once that is written.
	sent  chan struct{}
	ended error
}

func (e *sshExchange) start(session sshSession, command string, direct bool) error {
	if session.err != nil {
		return session.err
	}
	started, err := session.SendRequest("exec", !direct, ssh.Marshal(struct{ Command string }{command}))
	if err != nil || !started && !direct {
		_ = session.Close()
		return cmp.Or(err, errors.New("it runs no Git commands"))
	}
	e.channel = session.Channel
	e.running.Go(func() { _, _ = io.Copy(&e.stderr, session.Stderr()) })
	e.running.Go(func() { e.succeeded = <-session.succeeded })
	return nil
}

// Read ends with the command's own words, if it failed.
func (e *sshExchange) Read(p []byte) (int, error) {
	if e.ended != nil {
		return 0, e.ended
	}
	n, err := e.channel.Read(p)
	if e.ended = err; errors.Is(err, io.EOF) {
		if e.running.Wait(); !e.succeeded && len(e.stderr.text) > 0 {
			e.ended = refusal(e.transport.url.authority(), e.stderr.String())
		}
	}
	return n, e.ended
}

// send does not wait, since a server reads nothing until its advertisement has been taken.
func (e *sshExchange) send(request net.Buffers) error {
	e.sent = make(chan struct{})
	go func() {
		defer close(e.sent)
		// A server that stops reading has said why, and reading finds that out.
		_, _ = io.Copy(e.channel, progressReader{&request, e.alive})
	}()
	return nil
}

// close lets the command end by itself: hosts count one that is cut off as
// failed, and may still be running the hooks that follow a push.
func (e *sshExchange) close() {
	const patience = 2 * time.Second
	timer := time.AfterFunc(patience, e.hangUp)
	if e.sent == nil {
		_, _ = io.WriteString(e.channel, flushPacket)
	} else {
		<-e.sent
	}
	_ = e.channel.CloseWrite()
	_, _ = io.Copy(io.Discard, e)
	_ = e.channel.Close()
	// A hang-up runs in its own goroutine, so the connection may still work for a
	// moment. The next exchange must not start on it.
	if inTime, released := timer.Stop(), e.release(); !inTime || !released {
		e.transport.close()
	}
}
