package scenario

import (
	"io"
	"net"
	"sync"
)

// Service stands in for one of Kubernetes: it passes each connection to the next
// backend that takes it, and ends it if none does. With no backends, it accepts and says nothing.
type Service struct {
	URL string

	mu       sync.Mutex
	backends []string
	turn     int
	open     []net.Conn
}

// NewService returns one with no backends, which lasts as long as the test.
func (s *Scenario) NewService() *Service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Must(err)
	b := &Service{URL: "https://" + listener.Addr().String()}
	s.T.Cleanup(func() {
		listener.Close()
		b.Route()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			b.pass(conn)
		}
	}()
	return b
}

// Route ends the connections that are open, and sends new ones to the backends.
func (b *Service) Route(backends ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, conn := range b.open {
		conn.Close()
	}
	b.backends, b.open = backends, nil
}

func (b *Service) pass(caller net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open = append(b.open, caller)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	for range b.backends {
		b.turn++
		if backend, err := net.Dial("tcp", b.backends[b.turn%len(b.backends)]); err == nil {
			go pipe(backend, caller)
			go pipe(caller, backend)
			return
		}
	}
	if len(b.backends) > 0 {
		caller.Close()
	}
}
