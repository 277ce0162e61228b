package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// BuildOperator builds ./cmd/backflow, with the race detector if the caller has
// it, and returns the binary's path. All callers in a checkout share one build.
// $BACKFLOW_TEST_BINARY names a binary to use instead.
func BuildOperator(ctx context.Context) (string, error) {
	if binary := os.Getenv("BACKFLOW_TEST_BINARY"); binary != "" {
		path, err := exec.LookPath(binary)
		if err != nil {
			return "", fmt.Errorf("BACKFLOW_TEST_BINARY: %w", err)
		}
		return filepath.Abs(path)
	}
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "test")
	if raceEnabled {
		dir += "-race"
	}
	held, err := lock(ctx, filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer held.Close()

	path := filepath.Join(dir, "backflow")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	// The go command links only when the binary at this path is out of date,
	// and a version-control stamp would make it so after every commit. As in the
	// image, Go plugins are left out: they would keep all dead code in the binary.
	build := exec.CommandContext(ctx, "go", "build", "-tags=kustomize_disable_go_plugin_support",
		"-buildvcs=false", fmt.Sprintf("-race=%t", raceEnabled), "-o", path, "./cmd/backflow")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building ./cmd/backflow: %w\n%s", err, out)
	}
	return path, nil
}

// dependOnSources keeps `go test` from reusing a cached result after the
// operator has changed. The cache knows only the packages that a test imports
// and the files that it looks at while running, so this looks at the rest.
func dependOnSources() {
	root, err := ModuleRoot()
	if err != nil {
		return
	}
	for _, name := range []string{"go.mod", "api", "cmd", "config", "internal"} {
		_ = filepath.WalkDir(filepath.Join(root, name), func(string, fs.DirEntry, error) error { return nil })
	}
}
