package worker

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
)

// parentAndChild returns the writers of two branches, and a target of the second that descends from the first.
func parentAndChild(t *testing.T, rs *readings) (parent, child *writer, target *Target) {
	writerOf := func(name string) *writer {
		w := writerWith(t, "README.md", "")
		w.declared = flux.Declared
		w.sharer = sharer{name: inShop(name), readings: rs, reading: rs.open(inShop(name)), refused: map[model.TargetID]refusal{}}
		return w
	}
	return writerOf("fleet"), writerOf("app"), &Target{Name: inShop("web"), Folder: folder.Config{Path: "web"}, Parents: []types.NamespacedName{inShop("fleet")}}
}

func TestWhenAParentRefusesEdits(t *testing.T) {
	p := newTestPool(t)
	p.setBranch("fleet", "main")
	parent, child, target := parentAndChild(t, p.readings)
	w := p.workers[inShop("fleet")]
	// The worker's own writer is left with a former reading, so only the test's fetches count.
	_ = w.do(func() { w.reading = parent.reading })
	fetch := func(err error) func() { return func() { parent.noteFetch(&job{}, parent.at, err) } }
	pause := func(paused bool) func() {
		return func() {
			_ = w.do(func() {
				b := w.branch
				b.Settings.Paused = paused
				w.setBranch(b, nil)
			})
		}
	}
	for _, step := range []struct {
		name    string
		do      func()
		refuses bool
	}{
		{"nothing", func() {}, true},
		{"a denial", fetch(gitrepo.ErrDenied), false},
		{"an outage", fetch(errors.New("503")), true},
		{"a fetch", fetch(nil), false},
		{"a pause", pause(true), true},
		{"its end", pause(false), true},
		{"the next fetch", fetch(nil), false},
		{"the branch's removal", func() { p.RemoveBranch(parent.name) }, true},
	} {
		step.do()
		if parent.offer(); (child.whyShared(target) != "") != step.refuses {
			t.Errorf("after %s, an edit is refused: %t", step.name, !step.refuses)
		}
	}
}

func TestAnEditWaitsForTheFirstReadingOfAParent(t *testing.T) {
	for delay, refused := range map[time.Duration]bool{parentPatience / 2: false, 2 * parentPatience: true} {
		synctest.Test(t, func(t *testing.T) {
			parent, child, target := parentAndChild(t, newReadings())
			answer := make(chan string, 1)
			go func() { answer <- child.sharing(target) }()
			time.Sleep(delay)
			parent.noteFetch(&job{}, parent.at, nil)
			parent.offer()
			if why := <-answer; (why != "") != refused || (len(child.refused) > 0) != refused {
				t.Errorf("with a reading after %s, the answer is %q, and %d targets await a retry", delay, why, len(child.refused))
			}
		})
	}
}

func TestABranchThatIsNoParentIsNotRead(t *testing.T) {
	parent, _, _ := parentAndChild(t, newReadings())
	parent.noteFetch(&job{}, parent.at, nil)
	if parent.offer(); parent.offered != nil {
		t.Error("it was read")
	}
}
