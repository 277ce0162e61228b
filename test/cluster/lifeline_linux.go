package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// childAttributes has the kernel kill a child with the thread that started it.
// Its own process group spares it a terminal's interrupt, so that the parent
// decides the order of a shutdown.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// lifeline does the same for the servers, whose attributes envtest keeps to
// itself. It is a named pipe with this process as its only writer: however the
// process ends, the pipe's readers see end of file.
type lifeline struct {
	*os.File
	dir string
}

// launcher becomes the server, and leaves a watcher in the process group that
// envtest made for it. While the group has a member, its ID is not reused.
//
// The watcher also answers envtest's SIGTERM with SIGKILL, because a graceful
// API server waits a minute for open watches.
const launcher = `#!/bin/sh
server=%s dir=%s
if [ "$1" != --help ]; then
	(
		trap 'kill -KILL $$; exit' TERM
		# Open for writing first, or opening for reading might block.
		exec 3<>"$dir/lifeline" <"$dir/lifeline" 3>&-
		read -r _
		kill -KILL $$
		rm -rf "$dir"
	) >/dev/null 2>&1 &
fi
exec "$server" "$@"
`

// newLifeline returns a lifeline that removes dir when it breaks.
func newLifeline(dir string) (*lifeline, error) {
	path := filepath.Join(dir, "lifeline")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("creating %s: %w", path, err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &lifeline{File: pipe, dir: dir}, nil
}

// tie returns a program that runs binary for as long as the lifeline holds.
func (l *lifeline) tie(name, binary string) (string, error) {
	binary, err := exec.LookPath(binary)
	if err != nil {
		return "", fmt.Errorf("finding %s: %w", name, err)
	}
	path := filepath.Join(l.dir, name)
	script := fmt.Appendf(nil, launcher, shellQuote(binary), shellQuote(l.dir))

	// A child forked during the write would hold the script open, and running
	// it would fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, script, 0o700)
}

func shellQuote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
