package cluster

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Cap has the kernel end the process once it has more memory, or has used more
// processor time, than given. A busy machine changes neither. Under the race
// detector, which multiplies both, it does nothing.
func (p *Process) Cap(bytes uint64, processor time.Duration) error {
	if raceEnabled {
		return nil
	}
	set := func(resource int, limit uint64) error {
		return unix.Prlimit(p.PID(), resource, &unix.Rlimit{Cur: limit, Max: limit}, nil)
	}
	return errors.Join(set(unix.RLIMIT_DATA, bytes), set(unix.RLIMIT_CPU, uint64(processor/time.Second)))
}
