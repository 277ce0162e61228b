package webhook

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
	peerPath     = "/records"
	maxNoteBytes = 16 << 10
)

// note is what one replica sends to another.
type note struct {
	// From is the sender's address. With it, the sender vouches that it has
	// passed on every record since it was last silent.
	From   string         `json:"from,omitempty"`
	Record *author.Record `json:"record,omitempty"`
}

// peers is the other replicas of the shard. All get every record, so one that
// takes over as the leader knows who made the changes that it replays.
type peers struct {
	server *Server
	// self is this replica's address, and empty if it is the only one.
	self   string
	client *http.Client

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
	p.client = &http.Client{Timeout: author.Silence, Transport: &http.Transport{DialTLSContext: dial, MaxIdleConnsPerHost: 32, IdleConnTimeout: recheck}}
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

// connect keeps a link to each other replica of a list, and waits until each has been tried.
func (p *peers) connect(replicas []string) {
	others := p.others(replicas)
	p.server.options.Ledger.Expect(others)
	for _, l := range p.relink(others) {
		<-l.tried
	}
}

// relink returns the links that are new.
func (p *peers) relink(others []string) (opened []*link) {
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
			post := func(ctx context.Context, n note) error { return p.post(ctx, address, n) }
			p.links[address] = openLink(p.self, post, func(cause error) {
				p.server.options.Log.Info("Giving up on another replica", "address", address, "cause", cause.Error())
				p.server.secretChanged.raise()
			})
			opened = append(opened, p.links[address])
		}
	}
	return opened
}

// tell returns once each other replica has the record, or knows that it may lack one.
func (p *peers) tell(ctx context.Context, record author.Record) {
	p.mu.Lock()
	links := slices.Collect(maps.Values(p.links))
	p.mu.Unlock()
	var told sync.WaitGroup
	for _, l := range links {
		told.Go(func() { l.tell(ctx, &record) })
	}
	told.Wait()
}

func (p *peers) post(ctx context.Context, address string, n note) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+peerPath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+p.server.credentials.Load().peerToken)
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}

func (p *peers) serve(w http.ResponseWriter, r *http.Request) {
	if !sameToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), p.server.credentials.Load().peerToken) {
		http.NotFound(w, r)
		return
	}
	var n note
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxNoteBytes)).Decode(&n); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ledger := p.server.options.Ledger
	if ledger.Hear(n.From); n.Record != nil {
		ledger.Add(*n.Record)
	}
	w.WriteHeader(http.StatusNoContent)
}
