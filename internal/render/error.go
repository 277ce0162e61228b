package render

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// Error says why a folder does not build. It never quotes a Secret.
type Error struct {
	File string
	// Line is 0 where it is not known.
	Line   int
	Reason string
}

// Error returns the file and the reason.
func (e *Error) Error() string { return e.File + ": " + e.Reason }

// readError is a failure of the repository, and no fault of its files.
type readError struct{ error }

const maxCause = 300

var (
	failedLayer = regexp.MustCompile(`(?:recursed accumulation of|recursed merging from|make target for) path '` + mount + `/?([^']*)'`)
	wrapping    = regexp.MustCompile(`^.*(?:recursed accumulation of|recursed merging from|make target for) path '[^']*': (?:accumulating \w+: )?|^accumulating \w+: `)
	// quotedConfig stands between a built-in plugin's name and what is wrong with it.
	quotedConfig = regexp.MustCompile("(?s) with config: `.*?\n`")
	// plainCause matches the messages that quote nothing but identities and paths.
	plainCause = regexp.MustCompile(`may not add resource with an already registered id: [^\s'"]+|no matches for Id [^\s;]+|` +
		`resource with name \S+ does not match a config|nothing selected by [^\s:]+|unable to find field "[^"]*" in replacement target|` +
		`\w+ operation does not apply: doc is missing (?:path|key): "?[^\s:"]+"?|configmap \S+ illegally repeats the key|` +
		`does not exist; cannot merge or replace|behavior must be merge or replace|namespace transformation produces ID conflict`)
)

// explain names the kustomization in which kustomize failed, and the cause.
func (s *scan) explain(err error) error {
	if err == nil {
		return nil
	}
	text, layer := err.Error(), s.result.Layers[len(s.result.Layers)-1]
	if found := failedLayer.FindAllStringSubmatch(text, -1); found != nil {
		dir := path.Clean(found[len(found)-1][1])
		for _, l := range s.result.Layers {
			if l.Dir == dir || l.Dir == path.Dir(dir) && strings.HasPrefix(path.Base(dir), standIn) {
				layer = l
			}
		}
	}
	cause := plainCause.FindString(text)
	if cause == "" && !s.secrets {
		cause, _, _ = strings.Cut(quotedConfig.ReplaceAllString(text, ""), "\n")
		cause = strings.ReplaceAll(wrapping.ReplaceAllString(cause, ""), mount+"/", "")
		cause = strings.ToValidUTF8(cause[:min(len(cause), maxCause)], "")
	}
	if cause != "" {
		cause = ": " + cause
	}
	if layer.File == "" {
		return &Error{File: layer.Dir, Reason: fmt.Sprintf("kustomize cannot build it with what %s adds%s; correct the files or the applier's spec", s.context.Tool, cause)}
	}
	return &Error{File: layer.File, Reason: fmt.Sprintf("kustomize cannot build it%s; correct it until `kustomize build %s` works", cause, layer.Dir)}
}

// located makes an [*Error] of anything but a failure of the repository.
func (s *scan) located(err error, dir string) error {
	var (
		located *Error
		failed  readError
	)
	switch {
	case errors.As(err, &located):
		return located
	case errors.As(err, &failed):
		return failed.error
	}
	return &Error{File: dir, Reason: fmt.Sprintf("kustomize cannot read it; correct it until `kustomize build %s` works", dir)}
}
