package watch

import (
	"slices"
	"sync"
	"time"

	"backflow.dev/backflow/internal/model"
)

// checkPatience is how long the check of a deletion holds up other sources.
// After that, only its own waits.
const checkPatience = time.Second

// Queue carries inputs from any number of streams to one consumer, in the order
// of their arrival. Putting never blocks, so a slow consumer holds up no stream.
// Past its limit, the queue keeps only a count of further edits and the names
// of deleted objects.
type Queue struct {
	limit int
	ready chan struct{}

	mu    sync.Mutex
	items []*item
	bytes int
	// losses are the items in which sources are counting their lost edits.
	losses map[model.Source]*item
}

type item struct {
	source model.Source
	input  model.Input
	// checks has one for each deletion in the input.
	checks []*check
	size   int
}

// NewQueue returns a queue that holds edits of up to limit bytes.
func NewQueue(limit int) *Queue {
	return &Queue{limit: limit, ready: make(chan struct{}, 1), losses: map[model.Source]*item{}}
}

// Ready receives when there may be something to drain.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

func (q *Queue) signal() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// Drain takes out the inputs that do not wait for the check of a deletion.
func (q *Queue) Drain() []model.Input {
	q.mu.Lock()
	defer q.mu.Unlock()
	var (
		inputs  []model.Input
		all     bool
		waiting []model.Source
	)
	q.items = slices.DeleteFunc(q.items, func(it *item) bool {
		// News of a failure must not wait for the check that is failing.
		if all || !it.isFailure() && slices.Contains(waiting, it.source) {
			return false
		}
		if c := it.undecided(q); c != nil {
			waiting = append(waiting, it.source)
			if left := checkPatience - time.Since(c.asked); left > 0 {
				all = true
				time.AfterFunc(left, q.signal)
			}
			return false
		}
		if in := it.withoutCascades(q); in != nil {
			inputs = append(inputs, in)
		}
		q.forget(it)
		return true
	})
	return inputs
}

func (it *item) isFailure() bool {
	health, isHealth := it.input.(model.StreamHealth)
	return isHealth && health.Err != nil
}

func (it *item) isRecovery() bool {
	health, isHealth := it.input.(model.StreamHealth)
	return isHealth && health.Err == nil
}

func (it *item) undecided(q *Queue) *check {
	for _, c := range it.checks {
		if done, _ := c.verdict(q); !done {
			return c
		}
	}
	return nil
}

// withoutCascades is nil if nothing is left of the input.
func (it *item) withoutCascades(q *Queue) model.Input {
	if listed, isList := it.input.(model.Listed); isList && len(it.checks) > 0 {
		vanished := listed.Vanished
		listed.Vanished = nil
		for i, c := range it.checks {
			if _, cascade := c.verdict(q); !cascade {
				listed.Vanished = append(listed.Vanished, vanished[i])
			}
		}
		return listed
	}
	lost, isLoss := it.input.(model.Overflowed)
	var deletions []model.Deletion
	for i, c := range it.checks {
		switch _, cascade := c.verdict(q); {
		case cascade && !isLoss:
			return nil
		case cascade:
			lost.Edits--
		case isLoss:
			deletions = append(deletions, lost.Deletions[i])
		}
	}
	if !isLoss {
		return it.input
	}
	if lost.Deletions = deletions; lost.Edits > 0 {
		return lost
	}
	return nil
}

func (q *Queue) forget(it *item) {
	q.bytes -= it.size
	if q.losses[it.source] == it {
		delete(q.losses, it.source)
	}
}

// put takes one check with an edit, which is nil unless that may be part of a
// cascade. With a snapshot it takes none, or one for each object that vanished.
func (q *Queue) put(source model.Source, in model.Input, checks ...*check) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.signal()
	it := &item{source: source, input: in, checks: checks}
	if edited, isEdit := in.(model.Edited); isEdit && q.bytes >= q.limit {
		q.lose(edited, checks[0])
		return
	} else if isEdit {
		it.size = edited.Edit.Before.Size() + edited.Edit.After.Size()
	}
	q.push(it)
}

func (q *Queue) push(it *item) {
	if it.isFailure() {
		// It may overtake an earlier recovery, which would then have the last word.
		q.items = slices.DeleteFunc(q.items, func(earlier *item) bool { return earlier.source == it.source && earlier.isRecovery() })
	}
	delete(q.losses, it.source) // later losses come after this
	q.items, q.bytes = append(q.items, it), q.bytes+it.size
}

func (q *Queue) lose(in model.Edited, c *check) {
	it := q.losses[in.Source]
	if it == nil {
		it = &item{source: in.Source, input: model.Overflowed{Source: in.Source}}
		q.items, q.losses[in.Source] = append(q.items, it), it
	}
	lost := it.input.(model.Overflowed)
	lost.Edits++
	if in.Edit.After == nil {
		lost.Deletions = append(lost.Deletions, model.Deletion{Object: in.Edit.ID, Version: in.Edit.ResourceVersion})
		it.checks = append(it.checks, c)
	}
	it.input = lost
}

// append moves over the items of a queue that is no longer used.
func (q *Queue) append(backlog *Queue) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range backlog.items {
		q.push(it)
	}
	q.signal()
}

func (q *Queue) discard(source model.Source) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = slices.DeleteFunc(q.items, func(it *item) bool {
		if it.source == source {
			q.forget(it)
		}
		return it.source == source
	})
	q.signal() // others may have waited behind them
}
