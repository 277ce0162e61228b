package folder_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

var update = flag.Bool("update", false, "rewrite the results in testdata")

var (
	fileHeader = regexp.MustCompile(`(?m)^-- (\S+) --\n`)
	stepHeader = regexp.MustCompile(`(?m)^== `)
)

func readFiles(text string) files {
	content, bodies := files{}, fileHeader.Split(text, -1)
	for i, header := range fileHeader.FindAllStringSubmatch(text, -1) {
		content[header[1]] = bodies[i+1]
	}
	return content
}

func baseFiles(t tester) files {
	text, err := os.ReadFile("testdata/base.txt")
	check(t, err)
	return readFiles(string(text))
}

// A script lays its files over those of base.txt, applies the overlay prod, and
// mirrors it. Each step is "== command", its input, "=>", and then the problems
// and the diff of the whole repository that it must give. The commands are:
//
//	edit Kind/name     with a merge patch or a JSON patch
//	create             with a manifest
//	delete Kind/name
//	apply              applies the overlay
//	stop               has the folder miss all steps up to the next restart
//	restart            opens the folder anew, and takes a snapshot
//
// The name config#2 is the second live generation of config.
func TestScripts(t *testing.T) {
	runScripts(t, "kustomize", func(t *testing.T, text string) string {
		got := playScript(t, text, false)
		equal(t, "with pared edits", playScript(t, text, true), got)
		return got
	})
}

// runScripts wants each file of a folder in testdata to be what playing it returns.
func runScripts(t *testing.T, dir string, play func(t *testing.T, text string) string) {
	names, err := filepath.Glob(filepath.Join("testdata", dir, "*.txt"))
	if err != nil || len(names) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txt"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(name)
			check(t, err)
			if got := play(t, string(text)); *update {
				check(t, os.WriteFile(name, []byte(got), 0o644))
			} else {
				equal(t, "script", got, string(text))
			}
		})
	}
}

func playScript(t *testing.T, text string, pared bool) string {
	parts := stepHeader.Split(text, -1)
	w := newWorld(t, baseFiles(t).with(readFiles(parts[0])))
	w.pared = pared
	got, refused := parts[0], false
	for _, step := range parts[1:] {
		step, _, _ = strings.Cut(step, "=>\n")
		before := w.files()
		lines := problems(w.run(step))
		got += "== " + step + "=>\n" + strings.Join(append(lines, before.diff(t, w.files())), "\n")
		if refused = refused || len(lines) > 0; !refused && !w.down {
			w.rendersLive()
		}
	}
	if v := w.restart(); !refused && (v.Changed || problems(v) != nil || v.Absent != nil) {
		t.Errorf("a last restart gave %+v", v)
	}
	return got
}

func (w *world) run(step string) model.Verdict {
	command, input, _ := strings.Cut(step, "\n")
	switch verb, name, _ := strings.Cut(command, " "); verb {
	case "edit":
		id := w.named(name)
		return w.put(id, patched(w.t, w.objects[id], input))
	case "create":
		fields := parse(w.t, input)
		return w.put(place(fields), fields)
	case "delete":
		return w.put(w.named(name), nil)
	case "apply":
		return w.apply()
	case "stop":
		w.down = true
	case "restart":
		return w.restart()
	default:
		w.t.Fatalf("unknown command %q", command)
	}
	return model.Verdict{}
}

func (w *world) named(name string) object.ID {
	kind, name, _ := strings.Cut(name, "/")
	name, number, generated := strings.Cut(name, "#")
	n, _ := strconv.Atoi(number)
	for _, id := range w.order {
		if id.Kind == kind && generated && strings.HasPrefix(id.Name, name+"-") {
			n--
		}
		if id.Kind == kind && (generated && n == 0 || id.Name == name) {
			return id
		}
	}
	w.t.Fatalf("%s %s is not among %v", kind, name, w.order)
	return object.ID{}
}

// patched takes CONTAINER for the pointer to a Deployment's containers.
func patched(t tester, fields object.Fields, text string) object.Fields {
	patch, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "CONTAINER", "/spec/template/spec/containers")))
	check(t, err)
	var out []byte
	if operations, notList := jsonpatch.DecodePatch(patch); notList == nil {
		out, err = operations.Apply(encode(t, fields))
	} else {
		out, err = jsonpatch.MergePatch(encode(t, fields), patch)
	}
	check(t, err)
	return parse(t, string(out))
}
