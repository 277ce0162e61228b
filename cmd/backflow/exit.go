package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// A command that answers a question has the exit codes of diff(1): one for bad
// news, and another for a failure to get an answer.
const (
	exitBadNews = 1
	exitTrouble = 2
)

// trouble keeps an error from passing for bad news.
func trouble(err error) error {
	if err == nil {
		return nil
	}
	return exitError{code: exitTrouble, err: err}
}

// flagTrouble is the flag error function of such a command.
func flagTrouble(_ *cobra.Command, err error) error { return trouble(err) }

// exitError lets a command choose its exit code. With a nil err, the command
// has said all there is to say.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

// report prints what ended a command, and returns the exit code.
func report(stderr io.Writer, err error) int {
	if err == nil {
		return 0
	}
	exit := exitError{code: 1, err: err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintln(stderr, "backflow:", err)
	}
	return exit.code
}
