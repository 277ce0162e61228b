package watch

import (
	"slices"
	"sync"

	"backflow.dev/backflow/internal/mirror"
)

// Queue carries inputs from any number of streams to one consumer. Putting
// never blocks, so a slow consumer holds up no stream. Past its limit, the
// queue keeps only a count of further edits and the names of deleted objects.
type Queue struct {
	limit int
	ready chan struct{}

	mu       sync.Mutex
	items    []queued
	bytes    int
	overflow []mirror.Overflowed
}

type queued struct {
	source mirror.Source
	input  mirror.Input
}

// NewQueue returns a queue that holds edits of up to limit bytes.
func NewQueue(limit int) *Queue {
	return &Queue{limit: limit, ready: make(chan struct{}, 1)}
}

// Ready receives when there may be something to drain.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// Drain empties the queue.
func (q *Queue) Drain() []mirror.Input {
	q.mu.Lock()
	defer q.mu.Unlock()
	inputs := make([]mirror.Input, 0, len(q.items)+len(q.overflow))
	for _, item := range q.items {
		inputs = append(inputs, item.input)
	}
	for _, lost := range q.overflow {
		inputs = append(inputs, lost)
	}
	q.items, q.overflow, q.bytes = nil, nil, 0
	return inputs
}

func (q *Queue) put(source mirror.Source, in mirror.Input) {
	q.mu.Lock()
	defer q.mu.Unlock()
	edited, isEdit := in.(mirror.Edited)
	switch {
	case isEdit && q.bytes >= q.limit:
		q.lose(edited)
	case isEdit:
		q.bytes += edited.Edit.Before.Size() + edited.Edit.After.Size()
		q.items = append(q.items, queued{source, in})
	default:
		// A later position must not pass the losses before it.
		if i := q.overflowOf(source); i >= 0 {
			q.items = append(q.items, queued{source, q.overflow[i]})
			q.overflow = slices.Delete(q.overflow, i, i+1)
		}
		q.items = append(q.items, queued{source, in})
	}
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *Queue) overflowOf(source mirror.Source) int {
	return slices.IndexFunc(q.overflow, func(o mirror.Overflowed) bool { return o.Source == source })
}

func (q *Queue) lose(in mirror.Edited) {
	i := q.overflowOf(in.Source)
	if i < 0 {
		i, q.overflow = len(q.overflow), append(q.overflow, mirror.Overflowed{Source: in.Source})
	}
	lost := &q.overflow[i]
	lost.Edits++
	if in.Edit.After == nil {
		lost.Deletions = append(lost.Deletions, mirror.Deletion{Object: in.Edit.ID, Version: in.Edit.ResourceVersion})
	}
}

func (q *Queue) discard(source mirror.Source) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = slices.DeleteFunc(q.items, func(item queued) bool { return item.source == source })
	q.overflow = slices.DeleteFunc(q.overflow, func(o mirror.Overflowed) bool { return o.Source == source })
}
