package gitrepo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// service is a program on the server.
type service string

const (
	uploadPack  service = "git-upload-pack"
	receivePack service = "git-receive-pack"
)

// transport reaches one repository, and keeps its connection between uses.
type transport interface {
	// open starts a service. Everything about the exchange ends when ctx does.
	// alive is called as the server accepts data.
	open(ctx context.Context, s service, alive func()) (exchange, error)
	close()
}

// exchange is one run of a service. It reads as the server's advertisement
// and, after the one request that may be sent, as the answer.
type exchange interface {
	io.Reader
	send(request net.Buffers) error
	close()
}

// session is an exchange whose advertisement has been read, under a watchdog.
type session struct {
	advertisement
	in *bufio.Reader

	remote   Remote
	exchange exchange
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	silence  time.Duration
}

// connect starts a service and reads its advertisement.
func (r *Repo) connect(ctx context.Context, name service) (*session, error) {
	if r.transport == nil {
		t, err := newTransport(r.remote)
		if err != nil {
			return nil, err
		}
		r.transport = t
	}
	s := &session{remote: r.remote, silence: r.limits.silence}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.watchdog = time.AfterFunc(s.silence, func() {
		s.cancel(failf(nil, "%s was silent for %s; check the server and the network", s.remote.URL.authority(), s.silence))
	})
	var err error
	if s.exchange, err = r.transport.open(s.ctx, name, s.alive); err == nil {
		s.in = bufio.NewReader(progressReader{s.exchange, s.alive})
		s.advertisement, err = readAdvertisement(s.in, r.remote)
	}
	if err != nil {
		defer s.close()
		return nil, s.explain(err)
	}
	return s, nil
}

func newTransport(remote Remote) (transport, error) {
	if err := remote.Validate(); err != nil {
		return nil, err
	}
	if remote.URL.IsSSH() {
		return newSSHTransport(remote)
	}
	return newHTTPTransport(remote)
}

func (s *session) alive() { s.watchdog.Reset(s.silence) }

func (s *session) send(request net.Buffers) error {
	s.alive()
	err := s.exchange.send(request)
	s.in.Reset(progressReader{s.exchange, s.alive})
	return err
}

func (s *session) close() {
	if s.exchange != nil {
		s.exchange.close()
	}
	s.watchdog.Stop()
	s.cancel(nil)
}

// explain words an error of this session for users. Call it before close.
func (s *session) explain(err error) error {
	host := s.remote.URL.authority()
	switch cause := context.Cause(s.ctx); {
	case cause == nil:
	case cause == s.ctx.Err(): //nolint:errorlint // asks whether a cause was given at all
		return fmt.Errorf("stopped waiting for %s: %w", host, cause)
	default:
		return cause
	}
	err = explain(host, err)
	// Some servers repeat the credentials that they refuse. A short one would
	// match ordinary words, and so be given away.
	for _, secret := range []string{s.remote.Credentials.password, s.remote.Credentials.bearerToken} {
		if len(secret) > len("password") && strings.Contains(err.Error(), secret) {
			err = failf(err, "%s", strings.ReplaceAll(err.Error(), secret, "***"))
		}
	}
	return err
}

// progressReader reports each read as a sign of life.
type progressReader struct {
	r     io.Reader
	alive func()
}

func (p progressReader) Read(b []byte) (int, error) {
	defer p.alive()
	return p.r.Read(b)
}
