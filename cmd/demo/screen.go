package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// screen is where the demo speaks.
type screen struct {
	out   io.Writer
	color bool
}

func newScreen(out *os.File) screen {
	return screen{out: out, color: term.IsTerminal(int(out.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (s screen) say(format string, args ...any) {
	fmt.Fprintf(s.out, format+"\n", args...)
}

func (s screen) heading(text string) {
	if s.color {
		text = "\x1b[1m" + text + "\x1b[m"
	}
	s.say("\n==> %s", text)
}

// during announces slow work, and gives signs of life until it is done.
func (s screen) during(what string, work func() error) error {
	s.say("%s ...", what)
	done := make(chan error)
	go func() { done <- work() }()
	started, ticks := time.Now(), time.Tick(10*time.Second)
	for {
		select {
		case err := <-done:
			return err
		case <-ticks:
			s.say("  still at it (%v)", time.Since(started).Round(time.Second))
		}
	}
}
