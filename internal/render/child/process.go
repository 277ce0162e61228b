package child

import (
	"cmp"
	"context"
	"encoding/gob"
	"os"
	"os/exec"
)

// process is a running child.
type process struct {
	cmd      *exec.Cmd
	requests *gob.Encoder
	// answers is closed once the child has exited.
	answers chan answer
}

func start() (*process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// It gets no environment, which may have credentials. What it prints may quote a Secret, and is dropped.
	cmd := exec.Command(program, command)
	cmd.Env = []string{}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, requests: gob.NewEncoder(in), answers: make(chan answer, 1)}
	go p.read(gob.NewDecoder(out))
	return p, nil
}

func (p *process) read(answers *gob.Decoder) {
	defer close(p.answers)
	for {
		var a answer
		if answers.Decode(&a) != nil {
			p.kill()
			_ = p.cmd.Wait() // call looks at the exit code
			return
		}
		p.answers <- a
	}
}

// call returns an error only if the child has ended.
func (p *process) call(ctx context.Context, c call) (answer, error) {
	spare := context.AfterFunc(ctx, p.kill)
	_ = p.requests.Encode(c) // it fails only if the child is gone, which answers then shows
	a, answered := <-p.answers
	switch {
	case !spare():
		return answer{}, context.Cause(ctx)
	case answered:
		return a, nil
	case p.cmd.ProcessState.ExitCode() == exitOutOfMemory:
		return answer{}, errOutOfMemory
	}
	return answer{}, errCrashed
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // it may have exited already
