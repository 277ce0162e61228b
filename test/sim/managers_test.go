package sim

// manager is a field manager. Flux takes over what kubectl owns, and leaves a console's fields alone.
type manager int

const (
	kubectl manager = iota
	console
	tool
	numManagers
)

// entry is one item of managedFields.
type entry struct {
	owns [len(fields{})]bool
	// rest is a field that never changes, and marks what an applier adds.
	rest, marks bool
	time        int64
}

func (e entry) empty() bool { return e == entry{time: e.time} }

// ownership is what an object shows of its writers.
type ownership struct {
	entries [numManagers]entry
	stamped bool
	// record is the last client-side apply, if recorded.
	record   fields
	recorded bool
}

// update writes one field as a PUT or a patch does. A removal leaves no trace of its writer.
func (s *state) update(m manager, f int, value uint8, now int64) {
	if s.fields[f] == value {
		return
	}
	s.fields[f] = value
	for other := range s.entries {
		s.entries[other].owns[f] = false
	}
	if value != 0 {
		s.entries[m].owns[f], s.entries[m].time = true, now
	}
}

func created(m manager, content fields, now int64) state {
	s := state{body: body{exists: true}}
	s.entries[m] = entry{rest: true, time: now}
	for f, value := range content {
		s.update(m, f, value, now)
	}
	return s
}

// takeOver folds kubectl's entry into the applier's, which keeps its time if it has one.
func (s *state) takeOver() {
	from, to := s.entries[kubectl], &s.entries[tool]
	if to.empty() {
		to.time = from.time
	}
	for f, owned := range from.owns {
		to.owns[f] = to.owns[f] || owned
	}
	to.rest, to.marks, s.entries[kubectl] = to.rest || from.rest, to.marks || from.marks, entry{}
}

// applyServerSide forces conflicts. A field that it lets go stays if another manager has it.
func (s *state) applyServerSide(content fields, now int64) {
	was, own := *s, &s.entries[tool]
	for f, value := range content {
		shared := s.entries[kubectl].owns[f] || s.entries[console].owns[f]
		if value != 0 || own.owns[f] && !shared {
			s.update(tool, f, value, now)
		}
		own.owns[f] = value != 0
	}
	own.rest, own.marks, s.stamped = true, true, true
	if s.fields != was.fields || !was.stamped || was.entries[tool].empty() {
		own.time = now
	}
}

// applyClientSide removes only what its last apply had.
func (s *state) applyClientSide(content fields, now int64) {
	for f, value := range content {
		if value != 0 || s.record[f] != 0 {
			s.update(tool, f, value, now)
		}
	}
	if own := &s.entries[tool]; !s.recorded || s.record != content {
		own.marks, own.time = true, now
	}
	s.record, s.recorded, s.stamped = content, true, true
}
