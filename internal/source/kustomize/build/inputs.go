package build

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// Use is what a build wanted of a path.
type Use int

// The uses of a path.
const (
	Unused Use = iota
	// Sought paths were no file: a folder, a link, or nothing.
	Sought
	// Gathered paths are the folders of charts, or where those would be. All that is below them counts.
	Gathered
	// Support files are kustomizations, patches, data and settings.
	Support
	// Resource files hold objects.
	Resource
)

// Inputs are the paths that a build read or looked for.
type Inputs map[string]Use

// AffectedBy reports whether a change to a file may change the build.
func (in Inputs) AffectedBy(name string) bool {
	for dir := path.Dir(name); in[dir] != Gathered; dir = path.Dir(dir) {
		if dir == "." {
			return in[name] != Unused
		}
	}
	return true
}

func (s *scan) stat(name string) (gitrepo.Entry, bool) {
	s.result.Inputs[name] = max(s.result.Inputs[name], Sought)
	entry, err := s.files.Stat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.fail(fmt.Errorf("reading %s: %w", name, err))
	}
	return entry, err == nil
}

// resolve finds the file, or if allowed the folder, that a layer refers to.
func (s *scan) resolve(l *Layer, ref string, folders bool) (gitrepo.Entry, bool) {
	name := path.Join(l.Dir, ref)
	switch {
	case s.err != nil:
	case isAddress(ref, folders):
		s.refuse(l, ref, "%s is remote, and nothing is fetched for the settings of a plugin; copy it into the repository", remote.WithoutCredentials(ref))
	case ref == "" || strings.ContainsAny(ref, "\n{") && (escapes(l.Dir, ref) || !s.exists(name)):
		s.refuse(l, ref, "an entry is neither a path nor a valid manifest; correct it")
	case strings.Contains(ref, "&") && !parses(ref): // kustomize tries some entries as YAML first
		s.refuse(l, ref, "an entry reads as YAML that is invalid or expands too far; correct it, or rename the file")
	case l.addresses[ref] == "" && escapes(l.Dir, ref):
		s.refuse(l, ref, "%s is outside the repository; copy it in, and give a relative path", ref)
	case name == "." && folders:
		return gitrepo.Entry{Path: name, Kind: gitrepo.Dir}, true
	default:
		entry, exists := s.stat(name)
		if exists && (entry.Kind == gitrepo.File || entry.Kind == gitrepo.Dir && folders) {
			entry.Path = name
			return entry, true
		}
		s.refuseMissing(l, ref, name)
	}
	return gitrepo.Entry{}, false
}

// escapes reports whether an entry leads out of the repository that its folder is in, be that a fetched one.
func escapes(dir, ref string) bool {
	return path.IsAbs(ref) || leaves(path.Join("./"+workspace.Relative(rootOf(dir), dir+"/"), ref))
}

func (s *scan) exists(name string) bool {
	_, err := s.files.Stat(name)
	return err == nil
}

func (s *scan) refuseMissing(l *Layer, ref, name string) {
	s.seekKustomization(name) // it may come back as a folder
	for at := name; at != rootOf(name); at = path.Dir(at) {
		entry, exists := s.stat(at)
		if exists && (entry.Kind == gitrepo.Symlink || entry.Kind == gitrepo.Submodule) {
			s.refuse(l, ref, "%s is a %s, which Backflow does not follow; refer to files in the repository", at, entry.Kind)
		} else if exists && at == name {
			s.refuse(l, ref, "%s is a folder where a file is needed; name the file", name)
		}
	}
	s.refuse(l, ref, "%s does not exist; add it, or remove the entry", name)
}

// read also lets kustomize see the file.
func (s *scan) read(entry gitrepo.Entry, use Use) []byte {
	s.result.Inputs[entry.Path] = max(s.result.Inputs[entry.Path], use)
	if entry.Size > workspace.MaxFileSize {
		s.fail(&render.Error{File: entry.Path, Reason: fmt.Sprintf("the file is larger than %d MiB; split it", workspace.MaxFileSize>>20)})
		return nil
	}
	content, err := s.files.Read(entry.Path)
	if err != nil {
		s.fail(fmt.Errorf("reading %s: %w", entry.Path, err))
	}
	if use != Sought {
		s.countBytes(entry.Path, len(content))
	}
	if _, served := s.served[entry.Path]; !served {
		s.served[entry.Path] = content
	}
	return content
}

// support reads a YAML or JSON file that a layer refers to.
func (s *scan) support(l *Layer, ref string) (name string, values []any) {
	entry, found := s.resolve(l, ref, false)
	if !found {
		return "", nil
	}
	return entry.Path, s.documents(entry, Support).values
}

type parsedFile struct {
	content []byte
	values  []any
	size    int
}

// documents parses a file before kustomize does, which has no limit on nesting
// or on aliases, and quotes the text that it cannot read.
func (s *scan) documents(entry gitrepo.Entry, use Use) parsedFile {
	content := s.read(entry, use)
	if s.err != nil {
		return parsedFile{}
	}
	return s.parseFile(entry.Path, content)
}

func (s *scan) parseFile(name string, content []byte) parsedFile {
	file, known := s.parsed[name]
	if !known {
		file, known = s.earlier[name]
	}
	if !known || !bytes.Equal(file.content, content) {
		values, err := parse(content)
		if err != nil {
			s.fail(&render.Error{File: name, Line: err.Line, Reason: err.Reason + "; correct the file"})
			return parsedFile{}
		}
		file = parsedFile{content: content, values: values, size: sizeOf(values)}
	}
	s.parsed[name] = file
	s.countBytes(name, max(0, file.size-len(content))) // its text is counted already
	return file
}

func parses(text string) bool {
	_, err := parse([]byte(text))
	return err == nil
}

func parse(content []byte) ([]any, *yamledit.Error) {
	var values []any
	file, err := yamledit.Parse(content)
	for i := 0; err == nil && i < file.Len(); i++ {
		var value any
		value, err = file.Value(i)
		values = append(values, value)
	}
	if err == nil {
		return values, nil
	}
	return nil, yamledit.Locate(err)
}
