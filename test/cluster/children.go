package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Children returns the IDs of the processes that this one has started. It finds none except on Linux.
func (p *Process) Children() (ids []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is valid
	for _, file := range files {
		// A process that has ended meanwhile is no child.
		if status, _ := os.ReadFile(file); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", p.PID())) {
			ids = append(ids, filepath.Base(filepath.Dir(file)))
		}
	}
	return ids
}
