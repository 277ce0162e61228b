package gitserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Repo is a bare repository on a Server. It is safe for concurrent use.
type Repo struct {
	// URL is where the HTTP server serves it, and Dir where it is on disk.
	URL, Dir string

	path string

	mu        sync.Mutex
	intercept func(http.ResponseWriter, *http.Request, http.Handler)
}

// git returns a git command that reads no configuration but its repository's.
func git(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=alice", "GIT_AUTHOR_EMAIL=alice@example.org",
		"GIT_COMMITTER_NAME=alice", "GIT_COMMITTER_EMAIL=alice@example.org",
	}
	// On SIGTERM git ends its children and removes its locks.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

func (r *Repo) init(args []string) error {
	if _, err := r.Git(append([]string{"init", "--bare", "--template=", "--initial-branch=master"}, args...)...); err != nil {
		return err
	}
	path := filepath.Join(r.Dir, "config")
	config, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// A background gc would outlive the server.
	config = append(config, "[http]\nreceivepack = true\n[receive]\nfsckObjects = true\nautogc = false\n[gc]\nauto = 0\n"...)
	return os.WriteFile(path, config, 0o600)
}

// Git runs git in the repository and returns its standard output without the
// final newline. An error holds its standard error.
func (r *Repo) Git(args ...string) (string, error) {
	out, err := r.run("", args...)
	return strings.TrimSuffix(out, "\n"), err
}

func (r *Repo) run(stdin string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := git(context.Background(), r.Dir, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// Head returns the commit that a branch points at, or "" if it is missing.
func (r *Repo) Head(branch string) (string, error) {
	out, err := r.Git("rev-parse", "--quiet", "--verify", "refs/heads/"+branch)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return out, err
}

// Files returns the content of every file on a branch, by path. A symlink's
// content is its target. A missing branch has no files.
func (r *Repo) Files(branch string) (map[string]string, error) {
	files := map[string]string{}
	head, err := r.Head(branch)
	if err != nil || head == "" {
		return files, err
	}
	listing, err := r.run("", "ls-tree", "-r", "-z", head)
	if err != nil {
		return nil, err
	}
	var paths []string
	var ids strings.Builder
	for line := range strings.SplitSeq(listing, "\x00") {
		meta, path, _ := strings.Cut(line, "\t")
		if _, id, ok := strings.Cut(meta, " blob "); ok {
			paths = append(paths, path)
			ids.WriteString(id + "\n")
		}
	}
	rest, err := r.run(ids.String(), "cat-file", "--buffer", "--batch=%(objectsize)")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		header, body, _ := strings.Cut(rest, "\n")
		size, err := strconv.Atoi(header)
		if err != nil {
			return nil, fmt.Errorf("read %s: git cat-file said %q", path, header)
		}
		files[path], rest = body[:size], body[size+1:]
	}
	return files, nil
}

// Intercept has f handle every HTTP request for this repository, before the
// access check; next is the real server. A nil f clears it. The request's
// context ends when the server closes.
func (r *Repo) Intercept(f func(w http.ResponseWriter, req *http.Request, next http.Handler)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = f
}

func (r *Repo) interceptor() func(http.ResponseWriter, *http.Request, http.Handler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.intercept
}

// SetHook installs a hook such as pre-receive. A script with no #! line is
// run by /bin/sh. An empty script removes the hook.
func (r *Repo) SetHook(name, script string) error {
	path := filepath.Join(r.Dir, "hooks", name)
	if script == "" {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if !strings.HasPrefix(script, "#!") {
		script = "#!/bin/sh\n" + script
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	// A child forked during the write would hold the file open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path+".new", []byte(script), 0o700); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
