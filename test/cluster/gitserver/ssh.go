package gitserver

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSH is an SSH front end to a Server's repositories. It has an ECDSA and an
// Ed25519 host key, and accepts any user name.
type SSH struct {
	// Addr is the host and port that it listens on.
	Addr string
	// ClientKey may read and push, and ReadOnlyKey may only read. Both are PEM private keys.
	ClientKey, ReadOnlyKey []byte
	// KnownHostECDSA and KnownHostEd25519 are known_hosts lines, each with its newline.
	KnownHostECDSA, KnownHostEd25519 string

	server *Server
	config *ssh.ServerConfig
	conns  sync.Map // of net.Conn
	// idle has the sessions that run no command yet.
	idle sync.Map
}

const mayPush = "may-push"

// StartSSH serves the repositories over SSH as well, until the Server closes. It offers only the key exchanges given, if any are.
func (s *Server) StartSSH(keyExchanges ...string) (*SSH, error) {
	writerPEM, writer, err1 := newKey()
	readerPEM, reader, err2 := newKey()
	_, hostEd25519, err3 := newKey()
	ecdsaKey, err4 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	hostECDSA, err := ssh.NewSignerFromKey(ecdsaKey)
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		switch {
		case bytes.Equal(key.Marshal(), writer.PublicKey().Marshal()):
			return &ssh.Permissions{Extensions: map[string]string{mayPush: "yes"}}, nil
		case bytes.Equal(key.Marshal(), reader.PublicKey().Marshal()):
			return &ssh.Permissions{}, nil
		}
		return nil, errors.New("unknown key")
	}}
	config.KeyExchanges = keyExchanges
	config.AddHostKey(hostECDSA)
	config.AddHostKey(hostEd25519)

	if !s.enter() {
		return nil, net.ErrClosed
	}
	defer s.running.Done()
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	addr := listener.Addr().String()
	front := &SSH{
		Addr: addr, ClientKey: writerPEM, ReadOnlyKey: readerPEM,
		KnownHostECDSA:   knownhosts.Line([]string{addr}, hostECDSA.PublicKey()) + "\n",
		KnownHostEd25519: knownhosts.Line([]string{addr}, hostEd25519.PublicKey()) + "\n",
		server:           s, config: config,
	}
	context.AfterFunc(s.ctx, func() { _ = listener.Close() })
	s.running.Go(func() { front.accept(listener) })
	return front, nil
}

func newKey() ([]byte, ssh.Signer, error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	return pem.EncodeToMemory(block), signer, err
}

// URL returns a repository's ssh:// URL.
func (f *SSH) URL(r *Repo) string { return "ssh://git@" + f.Addr + r.path }

// KnownHosts returns a known_hosts file with both host keys.
func (f *SSH) KnownHosts() []byte { return []byte(f.KnownHostECDSA + f.KnownHostEd25519) }

// Disconnect drops every open connection, as a host does with idle ones.
func (f *SSH) Disconnect() {
	for conn := range f.conns.Range {
		if conn, ok := conn.(net.Conn); ok {
			_ = conn.Close()
		}
	}
}

// KeepAlive asks each idle session for a sign of life, as OpenSSH does, and counts the answers.
func (f *SSH) KeepAlive() (answers int) {
	for channel := range f.idle.Range {
		if channel, ok := channel.(ssh.Channel); ok {
			if _, err := channel.SendRequest("keepalive@openssh.com", true, nil); err == nil {
				answers++
			}
		}
	}
	return answers
}

func (f *SSH) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		f.server.connections.Add(1)
		f.server.running.Go(func() { f.serve(conn) })
	}
}

func (f *SSH) serve(conn net.Conn) {
	f.conns.Store(conn, nil)
	defer f.conns.Delete(conn)
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(f.server.ctx, hangUp)()

	client, channels, requests, err := ssh.NewServerConn(conn, f.config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() != "session" {
			_ = offer.Reject(ssh.UnknownChannelType, "only sessions are served")
			continue
		}
		if channel, requests, err := offer.Accept(); err == nil {
			f.idle.Store(channel, nil)
			f.server.running.Go(func() { f.session(channel, requests, client.Permissions.Extensions[mayPush] != "") })
		}
	}
}

func (f *SSH) session(channel ssh.Channel, requests <-chan *ssh.Request, writer bool) {
	defer func() { _ = channel.Close() }()
	for req := range requests {
		var exec struct{ Command string }
		ok := req.Type == "exec" && ssh.Unmarshal(req.Payload, &exec) == nil
		_ = req.Reply(ok, nil)
		if !ok {
			continue
		}
		f.idle.Delete(channel)
		go ssh.DiscardRequests(requests)
		var exit struct{ Status uint32 }
		if err := f.run(channel, exec.Command, writer); err != nil {
			_, _ = fmt.Fprintf(channel.Stderr(), "ERROR: %v\n", err)
			exit.Status = 1
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}

// run serves a command such as git-upload-pack '/shop.git', with no shell.
func (f *SSH) run(channel ssh.Channel, command string, writer bool) error {
	service, path, _ := strings.Cut(command, " ")
	repo := f.server.find("/" + strings.Trim(path, "'/"))
	switch {
	case service != uploadPack && service != receivePack:
		return errors.New("only Git is served")
	case repo == nil:
		return errors.New("repository not found")
	case service == receivePack && !writer:
		return errors.New("this key is read-only")
	}
	cmd := git(f.server.ctx, repo.Dir, strings.TrimPrefix(service, "git-"), ".")
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	// With cmd.Stdin set, Run would wait for the client to close its side.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	return cmd.Run()
}
