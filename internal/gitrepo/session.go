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

// session is an exchange under a watchdog.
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
	s, err := r.begin(ctx, name, false)
	if err != nil {
		return nil, err
	}
	if s.advertisement, err = readAdvertisement(s.in, r.remote); err != nil {
		defer s.close()
		return nil, s.explain(err)
	}
	r.link.capabilities[name] = s.capabilities
	return s, nil
}

// presume starts a service, and takes it that the branch is at a commit and the capabilities are those of the last time.
func (r *Repo) presume(ctx context.Context, name service, branch Hash) (*session, error) {
	s, err := r.begin(ctx, name, true)
	if err == nil {
		s.advertisement = advertisement{capabilities: r.link.capabilities[name], branch: branch}
	}
	return s, err
}

func (r *Repo) begin(ctx context.Context, name service, direct bool) (_ *session, err error) {
	if err := r.link.prepare(r.remote); err != nil {
		return nil, err
	}
	s := &session{remote: r.remote, silence: r.limits.silence}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.watchdog = time.AfterFunc(s.silence, func() {
		s.cancel(failf(nil, "%s was silent for %s; check the server and the network", s.remote.URL.authority(), s.silence))
	})
	if s.exchange, err = r.link.transport.open(s.ctx, name, direct, s.alive); err != nil {
		defer s.close()
		return nil, s.explain(err)
	}
	s.in = bufio.NewReader(progressReader{s.exchange, s.alive})
	return s, nil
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
