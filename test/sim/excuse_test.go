package sim

import "testing"

// excuse is why a person's last word on a field or an object need not end in Git and live.
type excuse string

const (
	waits      excuse = "excused: it is shown as waiting"
	guarded    excuse = "excused: a rule leaves it to a person: a guard on deletions, a password or a mismatched applier"
	noBase     excuse = "excused: it is shown as Drift, after a force-push or a first snapshot"
	discarded  excuse = "excused: a person discarded it"
	turnedDown excuse = "excused: a reviewer closed or amended its pull request"
	counted    excuse = "excused: it was counted as dropped, under tight bounds"
	// With wide bounds, only a divergence, a refusal, a full queue or the end of its target drops an edit.
	countedWithRoom excuse = "excused: it was counted as dropped, under wide bounds"
	neverPrune      excuse = "excused: it is a deletion under Never"
	inGap           excuse = "excused: it was made in a gap that could not be replayed, or while nothing watched"
	journalFull     excuse = "excused: a full journal left it out, and the replay did not make up for that"
	unpruned        excuse = "excused: it is a deletion that the applier brought back and cannot prune"
)

// These are counted besides.
const (
	schedulesWithAppliers = "schedules with appliers"
	everydaySchedules     = "schedules of everyday use"
	removingEdits         = "edits by people that remove a field or an object, in schedules without names"
	lastWords             = "last words"
	namelessEdits         = "edits by people, in schedules without names"
	doubtedEdits          = "edits by people that waited as UnknownActor, in schedules without names"
)

// rates keep a machine from passing by doubting or dropping everything. Faults
// are far denser here than in any cluster, and so the excuses are more common.
var rates = []struct {
	part, whole string
	// These are the greatest shares that may occur, in percent.
	withoutAppliers, withAppliers, everyday float64
}{
	{string(waits), lastWords, 2.5, 6, 6},
	{string(guarded), lastWords, 6, 9.5, 9.5},
	{string(noBase), lastWords, 6.5, 14, 16},
	{string(discarded), lastWords, 0.5, 0.6, 0.5},
	{string(turnedDown), lastWords, 0, 14, 0}, // reviewers do that to more than one in three
	{string(counted), lastWords, 1, 2.5, 2.5},
	{string(countedWithRoom), lastWords, 0.4, 0.8, 0.8},
	{string(neverPrune), lastWords, 1.5, 2, 2},
	{string(inGap), lastWords, 4.5, 11, 11},
	{string(journalFull), lastWords, 0.1, 0.1, 0.1},
	{string(unpruned), lastWords, 0, 0.3, 0.3},
	{doubtedEdits, namelessEdits, 0, 4, 1},
	{removingEdits, namelessEdits, 0, 45, 16},
}

func checkRates(t *testing.T, reached tally) {
	for _, rate := range rates {
		most := rate.withoutAppliers
		if reached[schedulesWithAppliers] > 0 {
			most = rate.withAppliers
		}
		if reached[everydaySchedules] > 0 {
			most = rate.everyday
		}
		if reached[rate.whole] == 0 {
			continue
		}
		report, percent := t.Logf, 100*float64(reached[rate.part])/float64(reached[rate.whole])
		if percent > most {
			report = t.Errorf
		}
		report("%6.3f%% (at most %g%%) %s", percent, most, rate.part)
	}
}
