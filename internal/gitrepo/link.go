package gitrepo

import (
	"context"
	"io"
	"net"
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
	// alive is called as the server accepts data. A direct exchange waits for nothing before its request.
	open(ctx context.Context, s service, direct bool, alive func()) (exchange, error)
	close()
}

// exchange is one run of a service. It reads as the server's advertisement
// and, after the one request that may be sent, as the answer. A direct one over HTTP has no advertisement.
type exchange interface {
	io.Reader
	send(request net.Buffers) error
	close()
}

// A server that has given no verdict on so many direct pushes in a row gets none for a while.
const (
	maxMisses = 2
	missPause = 10 * time.Minute
)

// link is the way to a server, and what has been learned of it.
type link struct {
	transport transport // nil until it is needed
	// capabilities are those that each service last advertised.
	capabilities map[service][]string
	misses       int
	directAfter  time.Time
	quietUntil   time.Time
}

func (l *link) prepare(remote Remote) (err error) {
	if l.transport != nil {
		return nil
	}
	if err := remote.Validate(); err != nil {
		return err
	}
	l.capabilities = map[service][]string{}
	if remote.URL.IsSSH() {
		l.transport, err = newSSHTransport(remote)
	} else {
		l.transport, err = newHTTPTransport(remote, l.pause)
	}
	return err
}

func (l *link) pause(d time.Duration) {
	if until := time.Now().Add(d); until.After(l.quietUntil) {
		l.quietUntil = until
	}
}

// mayPushDirectly reports whether a push may be sent without waiting for an advertisement.
func (l *link) mayPushDirectly() bool {
	return l.capabilities[receivePack] != nil && time.Now().After(l.directAfter)
}

// noteDirectPush takes whether the server has given its verdict on one.
func (l *link) noteDirectPush(answered bool) {
	if l.misses++; answered {
		l.misses = 0
	} else if l.misses >= maxMisses {
		l.directAfter = time.Now().Add(missPause)
	}
}
