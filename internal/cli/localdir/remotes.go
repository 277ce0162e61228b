package localdir

import (
	"bytes"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"backflow.dev/backflow/internal/applier"
)

// IsCloneOf reports whether a URL names one of the directory's remotes. With none to go by, each URL does.
func (d *Dir) IsCloneOf(url string) bool {
	var parsed config.Config
	text, _ := d.root.ReadFile(path.Join(gitDir, "config"))
	_ = config.NewDecoder(bytes.NewReader(text)).Decode(&parsed) // what cannot be read names no remote
	remotes := parsed.Section("remote").Subsections
	return len(remotes) == 0 || slices.ContainsFunc(remotes, func(remote *config.Subsection) bool {
		return applier.Repository(remote.Option("url")) == applier.Repository(url)
	})
}
