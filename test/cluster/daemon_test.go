package cluster

import (
	"errors"
	"strings"
	"testing"
)

func TestDaemonGetsItsEnvironmentAndFolder(t *testing.T) {
	t.Parallel()
	process, err := StartDaemon(t.Context(), Daemon{
		Name: "greeter", Path: "sh", Args: []string{"-c", `echo "$GREETING from $PWD."; exec sleep 600`},
		Env: []string{"GREETING=hello"}, Dir: "/", Ready: "hello from /.",
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := process.Stop(); err != nil {
		t.Error(err)
	}
}

func TestDaemonThatExitsShowsItsOutput(t *testing.T) {
	t.Parallel()
	_, err := StartDaemon(t.Context(), Daemon{
		Name: "quitter", Path: "sh", Args: []string{"-c", "echo no such flag; exit 2"}, Ready: "ready",
	})
	if !errors.Is(err, errExited) || !strings.Contains(err.Error(), "quitter") || !strings.Contains(err.Error(), "no such flag") {
		t.Errorf("error = %v, want one with the name and the output", err)
	}
}
