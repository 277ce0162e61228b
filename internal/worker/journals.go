package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/journal"
	"backflow.dev/backflow/internal/model"
)

const (
	journalTimeout = 3 * time.Second
	journalRetry   = 5 * time.Second
)

// journalSaver writes journals off the loop. Only each target's latest matters.
type journalSaver struct {
	options Options
	log     logr.Logger
	wake    chan struct{}
	// changed receives when a target's saves have begun or ceased to fail.
	changed chan struct{}

	// writing keeps an older journal from overtaking a newer one.
	writing sync.Mutex

	mu      sync.Mutex
	errs    map[types.NamespacedName]error
	unsaved map[types.NamespacedName]*unsavedJournal
}

type unsavedJournal struct {
	key     journal.Key
	content model.Journal
}

func newJournalSaver(options Options, log logr.Logger) *journalSaver {
	return &journalSaver{
		options: options, log: log, wake: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		errs: map[types.NamespacedName]error{}, unsaved: map[types.NamespacedName]*unsavedJournal{},
	}
}

// journalKey names a target's journal, and all that its cursors depend on.
func journalKey(remoteKey string, t *Target) journal.Key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", t.UID, t.Cluster.ID, remoteKey, t.Folder.Path, t.Selection))
	return journal.Key{Target: t.Name, Owner: string(t.UID) + " " + t.Cluster.ID, Fingerprint: hex.EncodeToString(sum[:16])}
}

func (w *worker) saveJournal(t *target) {
	// Without a remote there is no fingerprint, and the stored journal is the better one.
	if key := w.branch.key(); key != "" && !t.deleted && len(t.journal.Cursors)+len(t.journal.Agreements)+len(t.journal.Entries) > 0 {
		w.journals.save(journalKey(key, t.Target), t.journal)
	}
}

func (s *journalSaver) save(key journal.Key, content model.Journal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved[key.Target] = &unsavedJournal{key, content}
	signal(s.wake)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// failure says why a target's last save failed, or left something out.
func (s *journalSaver) failure(target types.NamespacedName) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.errs[target]
}

func (s *journalSaver) forget(target types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unsaved, target)
	delete(s.errs, target)
}

func (s *journalSaver) run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-retry:
		}
		if retry = nil; !s.flush(ctx) {
			retry = time.After(journalRetry)
		}
	}
}

// flush reports whether all were saved. It gives up on a server that does not answer.
func (s *journalSaver) flush(ctx context.Context) bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	batch := maps.Clone(s.unsaved)
	s.mu.Unlock()

	all := true
	for _, j := range batch {
		if s.options.Mandate.Err() != nil {
			return false
		}
		ctx, cancel := context.WithTimeout(ctx, journalTimeout)
		err := s.options.Journals.Save(ctx, j.key, j.content)
		unanswered := ctx.Err() != nil
		cancel()
		if all = s.record(j, err) && all; unanswered {
			return false
		}
	}
	return all
}

// record reports whether there is nothing to try again.
func (s *journalSaver) record(j *unsavedJournal, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	target, saved := j.key.Target, err == nil || errors.Is(err, journal.ErrFull)
	if s.unsaved[target] == nil {
		return true // it was forgotten meanwhile
	}
	if saved && s.unsaved[target] == j {
		delete(s.unsaved, target)
	}
	if was := s.errs[target]; err == nil && was != nil {
		delete(s.errs, target)
		signal(s.changed)
	} else if err != nil && (was == nil || errors.Is(was, journal.ErrFull) != saved) {
		s.errs[target] = err
		s.log.Error(err, "Cannot store all that is pending", "target", target.String())
		signal(s.changed)
	}
	return saved
}
