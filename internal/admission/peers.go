package admission

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"backflow.dev/backflow/internal/author"
)

const (
	peerPath = "/records"
	// maxPeerConnections bounds what a replica that hangs can take up.
	maxPeerConnections = 128
)

// peers is the other replicas of the shard.
type peers struct {
	server *Server
	// self is this replica's address, and empty if it is the only one.
	self   string
	client *http.Client
	// sending has the notes that are under way.
	sending sync.WaitGroup

	mu    sync.Mutex
	links map[string]*link
}

func newPeers(s *Server, listening net.Addr) *peers {
	p := &peers{server: s, links: map[string]*link{}}
	if host := s.options.ReplicaHost; host != "" {
		_, port, _ := net.SplitHostPort(listening.String()) // that of a TCP listener has one
		p.self = net.JoinHostPort(host, port)
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.options.host(), RootCAs: s.credentials.Load().roots}
		return (&tls.Dialer{Config: config, NetDialer: &net.Dialer{Timeout: apiTimeout}}).DialContext(ctx, network, address)
	}
	p.client = &http.Client{Transport: &http.Transport{
		DialTLSContext: dial, MaxConnsPerHost: maxPeerConnections, MaxIdleConnsPerHost: 32, IdleConnTimeout: recheck,
	}}
	return p
}

func (p *peers) others(replicas []string) []string {
	return slices.DeleteFunc(slices.Clone(replicas), func(address string) bool { return address == p.self })
}

// roster adds this replica to a list, and takes out those that no longer answer.
// One that is alive after all puts itself back.
func (p *peers) roster(replicas []string) []string {
	if p.self == "" {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return append(slices.DeleteFunc(p.others(replicas), func(address string) bool {
		l := p.links[address]
		return l != nil && l.dead()
	}), p.self)
}

// connect keeps a link to each other replica of a list.
func (p *peers) connect(replicas []string) {
	others := p.others(replicas)
	p.mu.Lock()
	defer p.mu.Unlock()
	for address, l := range p.links {
		if !slices.Contains(others, address) {
			l.close()
			delete(p.links, address)
		}
	}
	for _, address := range others {
		if p.links[address] == nil {
			post := func(ctx context.Context, n note) (*verdict, error) { return p.post(ctx, address, n) }
			p.links[address] = openLink(post, func(cause error) {
				p.server.options.Log.Info("Giving up on another replica", "address", address, "cause", cause.Error())
				p.server.secretChanged.raise()
			})
		}
	}
}

func (p *peers) all() []*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.links))
}

// tell passes on a record, which may be nil, and does not wait.
func (p *peers) tell(record *author.Record) {
	for _, l := range p.all() {
		p.tellOne(l, record)
	}
}

func (p *peers) tellOne(l *link, record *author.Record) {
	if record != nil {
		p.sending.Go(func() { _, _ = l.send(note{Record: record}) }) // without it, an edit has no author
	}
}

// ask sends a note to the others, and returns the leader's verdict as soon as that is there. It
// returns the zero one if none of them leads, or the leader takes too long.
func (p *peers) ask(ctx context.Context, n note) verdict {
	links, asked := p.all(), 0
	answers := make(chan *verdict, len(links))
	for _, l := range links {
		if !l.worthAsking(n) {
			p.tellOne(l, n.Record)
			continue
		}
		asked++
		p.sending.Go(func() {
			v, _ := l.send(n) // one that cannot be reached has no verdict
			answers <- v
		})
	}
	limit := patience
	if n.Keep != nil {
		limit = keepTime + patience
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for range asked {
		select {
		case v := <-answers:
			if v != nil {
				return *v
			}
		case <-ctx.Done():
			return verdict{}
		}
	}
	return verdict{}
}

func (p *peers) post(ctx context.Context, address string, n note) (v *verdict, err error) {
	body, err := json.Marshal(n)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+peerPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+p.server.credentials.Load().peerToken)
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusNoContent:
		return nil, nil
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&v)
		return v, err
	}
	return nil, fmt.Errorf("it answered %s", response.Status)
}

func (p *peers) serve(w http.ResponseWriter, r *http.Request) {
	if !sameToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), p.server.credentials.Load().peerToken) {
		http.NotFound(w, r)
		return
	}
	var n note
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 2*maxReviewBytes)).Decode(&n) != nil {
		http.Error(w, "send a note", http.StatusBadRequest)
		return
	}
	if v, leads := p.server.take(r.Context(), n); leads && (n.Warn != nil || n.Keep != nil) {
		_ = json.NewEncoder(w).Encode(v) // a replica that has left lets the write through
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
