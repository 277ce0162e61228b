package folder_test

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/strvals"

	"backflow.dev/backflow/internal/object"
)

// helmFlag is one of `helm template`. That for values has the content of the file.
type helmFlag struct{ name, value string }

// template is `helm template`. It runs the program that BACKFLOW_TEST_HELM names, or else Helm's library.
func (w helmWorld) template(release, chart string, flags []helmFlag) []object.Fields {
	dir := filepath.Join(w.root, "charts", path.Base(chart))
	if program := os.Getenv("BACKFLOW_TEST_HELM"); program != "" {
		return documentsOf(w.t, runHelm(w.t, program, []string{"template", release, dir, "--namespace", namespace, "--no-hooks"}, flags))
	}
	loaded, err := loader.Load(dir)
	check(w.t, err)
	given := mergeFlags(w.t, flags)
	check(w.t, chartutil.ProcessDependencies(loaded, given))
	values, err := util.ToRenderValues(loaded, given, common.ReleaseOptions{Name: release, Namespace: namespace, Revision: 1, IsInstall: true}, nil)
	check(w.t, err)
	texts, err := engine.Render(loaded, values)
	check(w.t, err)
	var all []object.Fields
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if path.Base(name) != "NOTES.txt" {
			all = append(all, documentsOf(w.t, texts[name])...)
		}
	}
	return slices.DeleteFunc(all, func(fields object.Fields) bool { return at(fields, "metadata", "annotations", "helm.sh/hook") != nil })
}

// mergeFlags goes by their kinds first, and then by their order.
func mergeFlags(t tester, flags []helmFlag) object.Fields {
	merged := object.Fields{}
	for _, name := range []string{"values", "set", "set-string"} {
		for _, flag := range flags {
			switch {
			case flag.name != name:
			case name == "set":
				check(t, strvals.ParseInto(flag.value, merged))
			case name == "set-string":
				check(t, strvals.ParseIntoString(flag.value, merged))
			default:
				values, err := common.ReadValues([]byte(flag.value))
				check(t, err)
				merged = loader.MergeMaps(merged, values)
			}
		}
	}
	return merged
}

func runHelm(t tester, program string, args []string, flags []helmFlag) string {
	for _, flag := range flags {
		if flag.name == "values" {
			file, err := os.CreateTemp("", "backflow-values-")
			check(t, err)
			t.Cleanup(func() { check(t, os.Remove(file.Name())) })
			_, err = file.WriteString(flag.value)
			check(t, cmp.Or(err, file.Close()))
			flag.value = file.Name()
		}
		args = append(args, "--"+flag.name, flag.value)
	}
	command := exec.CommandContext(context.Background(), program, args...)
	var complaint strings.Builder
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		t.Fatalf("helm: %v: %s", err, &complaint)
	}
	return string(out)
}
