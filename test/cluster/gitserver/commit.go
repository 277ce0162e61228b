package gitserver

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Commit adds a commit by alice to a branch, creating the branch if need be,
// and returns its hash. It removes the paths in remove, then writes files. It
// runs no hook, and tries again on the new head when it races with a push.
func (r *Repo) Commit(branch, message string, files map[string]string, remove ...string) (string, error) {
	const attempts = 100
	var failure error
	for range attempts {
		parent, err := r.Head(branch)
		if err != nil {
			return "", err
		}
		// fast-import moves a branch only forwards, under the ref's lock.
		out, err := r.run(importScript(branch, parent, message, files, remove), "fast-import", "--quiet")
		if err == nil {
			return strings.TrimSpace(out), nil
		}
		failure = err
		if text := err.Error(); !strings.Contains(text, "Not updating") &&
			!strings.Contains(text, "not updating") && !strings.Contains(text, "cannot lock ref") {
			break
		}
	}
	return "", failure
}

func importScript(branch, parent, message string, files map[string]string, remove []string) string {
	var b strings.Builder
	message = strings.TrimSuffix(message, "\n") + "\n"
	fmt.Fprintf(&b, "commit refs/heads/%s\nmark :1\n", branch)
	fmt.Fprintf(&b, "committer alice <alice@example.org> %d +0000\n", time.Now().Unix())
	fmt.Fprintf(&b, "data %d\n%s\n", len(message), message)
	if parent != "" {
		fmt.Fprintf(&b, "from %s\n", parent)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, path := range remove {
		fmt.Fprintf(&b, "D \"%s\"\n", quote.Replace(path))
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&b, "M 100644 inline \"%s\"\ndata %d\n%s\n", quote.Replace(path), len(files[path]), files[path])
	}
	b.WriteString("\nget-mark :1\n")
	return b.String()
}
