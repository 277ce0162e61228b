package folder_test

import (
	"strings"
	"testing"
)

// These scripts are like those of [TestScripts], with the sample charts in the folder charts.
// Helm checks each step that is not refused, and the releases are upgraded after it.
func TestHelmScripts(t *testing.T) { runScripts(t, "helm", playHelmScript) }

func playHelmScript(t *testing.T, text string) string {
	parts := stepHeader.Split(text, -1)
	w, got := newHelmWorld(t, sampleCharts(t).with(readFiles(parts[0]))), parts[0]
	for _, step := range parts[1:] {
		step, _, _ = strings.Cut(step, "=>\n")
		before := w.files()
		v := w.run(step)
		got += "== " + step + "=>\n" + strings.Join(append(problems(v), before.diff(t, w.files())), "\n")
		if !w.down {
			w.settle(v)
		}
	}
	if v := w.restart(); v.Changed || problems(v) != nil || v.Absent != nil {
		t.Errorf("a last restart gave %+v", v)
	}
	return got
}
