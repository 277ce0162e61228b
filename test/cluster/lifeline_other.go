//go:build !linux

package cluster

import (
	"fmt"
	"os/exec"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr { return nil }

// lifeline ties nothing outside Linux: only Stop ends the servers.
type lifeline struct{}

func newLifeline(string) (*lifeline, error) { return &lifeline{}, nil }

func (*lifeline) tie(name, binary string) (string, error) {
	path, err := exec.LookPath(binary)
	if err != nil {
		return "", fmt.Errorf("finding %s: %w", name, err)
	}
	return path, nil
}

func (*lifeline) Close() error { return nil }
