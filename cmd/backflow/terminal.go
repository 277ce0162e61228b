package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// isTerminal reports whether w is one that understands escape sequences.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func wantsColor(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == ""
}

// progress keeps one line of a terminal up to date. Quick work shows nothing.
type progress struct {
	activity atomic.Pointer[string]
	done     chan struct{}
	drawing  sync.WaitGroup
}

func startProgress(w io.Writer) *progress {
	p := &progress{done: make(chan struct{})}
	p.set("Working")
	if isTerminal(w) {
		p.drawing.Go(func() { p.draw(w) })
	}
	return p
}

func (p *progress) set(activity string) { p.activity.Store(&activity) }

// stop erases the line.
func (p *progress) stop() {
	close(p.done)
	p.drawing.Wait()
}

func (p *progress) draw(w io.Writer) {
	const eraseLine = "\r\x1b[K"
	started, erase := time.Now(), ""
	for next := time.After(time.Second); ; next = time.After(200 * time.Millisecond) {
		select {
		case <-p.done:
			fmt.Fprint(w, erase)
			return
		case <-next:
			erase = eraseLine
			fmt.Fprintf(w, "%s%.64s (%v)", erase, *p.activity.Load(), time.Since(started).Round(time.Second))
		}
	}
}
