package worker

import (
	"time"

	"backflow.dev/backflow/internal/model"
)

// decide is a step that returns the machine's answer, and performs the other effects.
func (w *worker) decide(in model.Decide) model.Decided {
	var answer model.Decided
	for _, effect := range w.machine.Step(time.Now(), in) {
		if decided, isAnswer := effect.(model.Decided); isAnswer {
			answer = decided
		} else {
			w.perform(effect)
		}
	}
	w.status.touch()
	return answer
}
