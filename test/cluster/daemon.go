package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// Daemon describes a program that says in its output when it is ready, and that
// needs no graceful shutdown.
type Daemon struct {
	// Name is what errors call it.
	Name string
	// Path, Args, Env and Dir are as for [exec.Command] and [exec.Cmd].
	Path      string
	Args, Env []string
	Dir       string
	// Ready is the text to wait for.
	Ready string
}

// StartDaemon runs a program and waits until it is ready. The context bounds
// the start only; call Stop, which kills it.
func StartDaemon(ctx context.Context, daemon Daemon) (*Process, error) {
	cmd := exec.Command(daemon.Path, daemon.Args...)
	cmd.Env, cmd.Dir = daemon.Env, daemon.Dir
	process, err := startCommand(daemon.Name, cmd, nil)
	if err != nil {
		return nil, err
	}
	process.abrupt = true
	if err := awaitOutput(ctx, process, daemon.Ready); err != nil {
		process.Kill()
		return nil, fmt.Errorf("starting %s: %w%s", daemon.Name, err, process.output.tail())
	}
	return process, nil
}

func awaitOutput(ctx context.Context, process *Process, text string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !strings.Contains(process.Logs(), text) {
		select {
		case <-process.Done():
			return errExited
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}
