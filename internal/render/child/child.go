// Package child runs renders in child processes of this very program.
//
// The libraries that render cannot be interrupted, keep state for the whole
// process, and may end it. A process of their own gives each render a deadline
// and a memory cap, and lets it fail alone.
package child

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"backflow.dev/backflow/internal/memory"
)

// command is the first argument of a child. It reads as a flag, so that a program
// which does not call [Serve] fails on it, and does not start its usual work.
const command = "--render-child"

// exitOutOfMemory is how a child says that it has passed its cap.
const exitOutOfMemory = 3

// answerShare is how many times its answer a render counts as needing. Handing that over takes
// several copies of it, also in the parent, whose memory nothing caps.
const answerShare = 8

// Request is a folder to render.
type Request struct {
	// Tool is a key of the map that [Serve] was given.
	Tool string
	Dir  string
	// Files are all that the tool can read.
	Files map[string][]byte
	// Alone asks for a process that renders nothing else, before or after.
	Alone bool
}

// Tool renders a request to objects, each as JSON.
type Tool func(Request) ([][]byte, error)

type call struct {
	Request
	Memory int64
}

type answer struct {
	Objects [][]byte
	Error   string
}

// Serve returns at once, unless the process was started as a child. It then answers
// its parent's requests and never returns. Call it first in every program that has a [Pool].
func Serve(tools map[string]Tool) {
	if len(os.Args) != 2 || os.Args[1] != command {
		return
	}
	// The parent may still need a render while it shuts down.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	requests, answers := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr
	// This goroutine goes on reading during a render, so that the child ends with its parent.
	for {
		var c call
		if requests.Decode(&c) != nil {
			os.Exit(0)
		}
		go func() {
			done := make(chan struct{})
			defer close(done)
			go exitAbove(c.Memory, done)
			_ = answers.Encode(c.answer(tools[c.Tool])) // the next read finds that the parent is gone
		}()
	}
}

func (c call) answer(tool Tool) (a answer) {
	defer func() {
		if cause := recover(); cause != nil {
			a.Error = fmt.Sprintf("%s gave up: %v", c.Tool, cause)
		}
	}()
	objects, err := tool(c.Request)
	if err != nil {
		return answer{Error: err.Error()}
	}
	exitIfLarger(objects, c.Memory/answerShare)
	return answer{Objects: objects}
}

func exitIfLarger(objects [][]byte, limit int64) {
	for _, text := range objects {
		if limit -= int64(len(text)); limit < 0 {
			os.Exit(exitOutOfMemory)
		}
	}
}

// exitAbove ends the process if it takes more memory than the limit, which Go itself only aims for.
func exitAbove(limit int64, done <-chan struct{}) {
	ticks := time.Tick(5 * time.Millisecond)
	for {
		select {
		case <-done:
			return
		case <-ticks:
			if memory.Held() > limit {
				os.Exit(exitOutOfMemory)
			}
		}
	}
}
