package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const modulePath = "backflow.dev/backflow"

// ModuleRoot finds this module above the working directory, passing over the
// modules that are nested in it.
func ModuleRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if declaresModule(filepath.Join(dir, "go.mod")) {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is outside the module %s: run from a checkout of it", start, modulePath)
		}
	}
}

func declaresModule(goMod string) bool {
	data, err := os.ReadFile(goMod)
	if err != nil {
		return false
	}
	for line := range strings.Lines(string(data)) {
		if slices.Equal(strings.Fields(line), []string{"module", modulePath}) {
			return true
		}
	}
	return false
}

func crdFiles() ([]string, error) {
	root, err := ModuleRoot()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(root, "config", "crd")
	entries, err := os.ReadDir(dir)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".yaml" {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no CRDs: run `task generate`", dir)
	}
	return files, nil
}
