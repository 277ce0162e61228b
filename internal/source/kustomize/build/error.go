package build

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
)

const maxCause = 300

var (
	failedLayer = regexp.MustCompile(`(?:recursed accumulation of|recursed merging from|make target for) path '(/[^']*)'`)
	wrapping    = regexp.MustCompile(`^.*(?:recursed accumulation of|recursed merging from|make target for) path '[^']*': (?:accumulating \w+: )?|^accumulating \w+: `)
	// quotedConfig stands between a built-in plugin's name and what is wrong with it.
	quotedConfig = regexp.MustCompile("(?s) with config: `.*?\n`")
	// plainCause matches the messages that quote nothing but identities and paths.
	plainCause = regexp.MustCompile(`may not add resource with an already registered id: [^\s'"]+|no matches for Id [^\s;]+|` +
		`resource with name \S+ does not match a config|nothing selected by [^\s:]+|unable to find field "[^"]*" in replacement target|` +
		`\w+ operation does not apply: doc is missing (?:path|key): "?[^\s:"]+"?|configmap \S+ illegally repeats the key|` +
		`does not exist; cannot merge or replace|behavior must be merge or replace|namespace transformation produces ID conflict`)
)

// explain names the kustomization in which kustomize failed, and the cause. It returns an error that is no fault of the files as it is.
func (s *scan) explain(err error) error {
	if stopped, found := errors.AsType[child.Stopped](err); found {
		return &render.Error{File: cmp.Or(s.result.root.File, s.result.root.Dir), Stopped: true, Reason: fmt.Sprintf(
			"kustomize %s; look for a $ref, a patch or a replacement that feeds on itself, or split the folder between targets", stopped)}
	}
	if _, found := errors.AsType[child.Failure](err); !found {
		return err
	}
	text, layer := err.Error(), s.result.Layers[len(s.result.Layers)-1]
	if found := failedLayer.FindAllStringSubmatch(text, -1); found != nil {
		dir := path.Clean(found[len(found)-1][1])
		for _, l := range s.result.Layers {
			if path.Join(mount, l.Dir) == dir {
				layer = l
			}
		}
	}
	cause := plainCause.FindString(text)
	if cause == "" && !s.secrets {
		cause, _, _ = strings.Cut(quotedConfig.ReplaceAllString(s.remotes.Show(text), ""), "\n")
		cause = strings.ReplaceAll(wrapping.ReplaceAllString(cause, ""), mount+"/", "")
		cause = strings.ToValidUTF8(cause[:min(len(cause), maxCause)], "")
	}
	if cause != "" {
		cause = ": " + cause
	}
	if layer.File == "" {
		return &render.Error{File: layer.Dir, Reason: fmt.Sprintf("kustomize cannot build it with what the applier adds%s; correct the files or the applier's spec", cause)}
	}
	return &render.Error{File: layer.File, Reason: fmt.Sprintf("kustomize cannot build it%s; correct it until `kustomize build %s` works", cause, layer.Dir)}
}
