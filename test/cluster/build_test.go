package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o755))
}

func TestBuildOperatorLinksOnlyAfterAChange(t *testing.T) {
	t.Setenv("BACKFLOW_TEST_BINARY", "")
	t.Chdir(t.TempDir())
	writeFile(t, "go.mod", "module "+modulePath+"\n")
	build := func(says string) os.FileInfo {
		writeFile(t, "cmd/backflow/main.go", `package main; func main() { print("`+says+`") }`)
		path, err := BuildOperator(t.Context())
		check(t, err)
		if out, err := exec.Command(path).CombinedOutput(); err != nil || string(out) != says {
			t.Fatalf("the binary said %q, %v; want %q", out, err, says)
		}
		// An open file keeps its identity from being reused.
		file, err := os.Open(path)
		check(t, err)
		t.Cleanup(func() { _ = file.Close() })
		info, err := file.Stat()
		check(t, err)
		return info
	}
	if !os.SameFile(build("one"), build("one")) {
		t.Error("the binary was linked again with nothing changed")
	}
	build("two")
}

func TestBuildOperatorOverride(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	t.Setenv("BACKFLOW_TEST_BINARY", self)
	if got, err := BuildOperator(t.Context()); err != nil || got != self {
		t.Errorf("got %q, %v; want %q", got, err, self)
	}
}
