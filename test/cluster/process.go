package cluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a running program whose output is kept.
type Process struct {
	name   string
	cmd    *exec.Cmd
	output logBuffer
	killed atomic.Bool
	done   chan struct{}
	exit   error // set before done is closed

	// abrupt marks a program with no graceful shutdown, which Stop just kills.
	abrupt bool
}

// startProcess runs a program, and copies its output to log unless that is nil. The
// tests' own GOGC is left out, since it would replace the operator's pace of collection.
func startProcess(binary string, args []string, log io.Writer) (*Process, error) {
	cmd := exec.Command(binary, args...)
	cmd.Env = append(cmd.Environ(), "GOGC=")
	return startCommand(filepath.Base(binary), cmd, log)
}

func startCommand(name string, cmd *exec.Cmd, log io.Writer) (*Process, error) {
	p := &Process{name: name, cmd: cmd, done: make(chan struct{})}
	var output io.Writer = &p.output
	if log != nil {
		output = io.MultiWriter(output, log)
	}
	p.cmd.Stdout, p.cmd.Stderr = output, output
	p.cmd.SysProcAttr = childAttributes()
	// A grandchild that keeps the output open must not hide the exit.
	p.cmd.WaitDelay = 10 * time.Second

	started := make(chan error)
	go func() {
		// The child dies with this thread, so nobody else may end it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.exit = p.cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.name, err)
	}
	return p, nil
}

// Stop sends SIGTERM and waits. It reports a process that had to be killed, or
// that exited with a failure, now or earlier. After Kill it reports nothing.
func (p *Process) Stop() error {
	if p.abrupt || runtime.GOOS == "windows" {
		p.Kill()
	}
	// This fails only if the process is gone, and then its exit tells why.
	_ = p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s ignored SIGTERM for %v%s", p.name, stopTimeout, p.output.tail())
	}
	if p.exit != nil && !p.killed.Load() {
		return fmt.Errorf("%s: %w%s", p.name, p.exit, p.output.tail())
	}
	return nil
}

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() {
	if p.cmd.Process.Kill() == nil {
		p.killed.Store(true)
	}
	<-p.done
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has exited and Logs is complete.
func (p *Process) Done() <-chan struct{} { return p.done }

// Logs returns what the process has written to standard output and error.
func (p *Process) Logs() string { return p.output.String() }
