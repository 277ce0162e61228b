package worker

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/model"
)

const (
	cursorTimeout = 3 * time.Second
	cursorRetry   = 5 * time.Second
)

// cursorSaver writes cursors off the loop. Only each target's latest matters.
type cursorSaver struct {
	options Options
	log     logr.Logger
	wake    chan struct{}
	// changed receives when saving has begun or ceased to fail.
	changed chan struct{}

	// writing keeps an older cursor from overtaking a newer one.
	writing sync.Mutex

	mu      sync.Mutex
	err     error
	unsaved map[types.NamespacedName]*unsavedCursor
}

type unsavedCursor struct {
	fingerprint string
	cursor      model.Cursor
}

func newCursorSaver(options Options, log logr.Logger) *cursorSaver {
	return &cursorSaver{
		options: options, log: log, wake: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		unsaved: map[types.NamespacedName]*unsavedCursor{},
	}
}

func (s *cursorSaver) save(target types.NamespacedName, fingerprint string, cursor model.Cursor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved[target] = &unsavedCursor{fingerprint: fingerprint, cursor: cursor}
	signal(s.wake)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// failure is the first of the present run of errors, or nil.
func (s *cursorSaver) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *cursorSaver) forget(target types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unsaved, target)
}

func (s *cursorSaver) run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-retry:
		}
		if retry = nil; !s.flush(ctx) {
			retry = time.After(cursorRetry)
		}
	}
}

// flush stops at the first failure, and reports whether all were saved.
func (s *cursorSaver) flush(ctx context.Context) bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	batch := maps.Clone(s.unsaved)
	s.mu.Unlock()

	for target, c := range batch {
		if s.options.Mandate.Err() != nil {
			return false
		}
		ctx, cancel := context.WithTimeout(ctx, cursorTimeout)
		err := s.options.Cursors.Save(ctx, target, c.fingerprint, c.cursor)
		cancel()
		if s.record(target, c, err); err != nil {
			return false
		}
	}
	return true
}

func (s *cursorSaver) record(target types.NamespacedName, c *unsavedCursor, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.unsaved[target] == c {
		delete(s.unsaved, target)
	}
	if (err == nil) == (s.err == nil) {
		return
	}
	if s.err = err; err != nil {
		s.log.Error(err, "Cannot save a cursor; until that works, a restart may miss deletions", "target", target.String())
	}
	signal(s.changed)
}
