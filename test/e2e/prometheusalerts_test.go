//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"backflow.dev/backflow/test/scenario"
)

// A timeline has one character for each minute. In a history, a digit is a
// series' value and "-" its absence. For an alert, "!" is firing.
const timelineMinutes = 30

// alertStory is what two pods showed of one object, and when an alert fires.
type alertStory struct {
	name, alert, metric, label string
	podA, podB, fires          string
}

var alertStories = []alertStory{
	{"first-drop", "BackflowWritesDropped", "git_writes_dropped_total", `reason="refused"`,
		"000001111111111111111111111111",
		"------------------------------",
		".....!!!!!!!!!!!!!!..........."},
	{"drop-before-first-scrape", "BackflowWritesDropped", "git_writes_dropped_total", `reason="refused"`,
		"00000-------------------------",
		"-----3333333333333333333333333",
		".....!!!!!!!!!!!!!!!.........."},
	{"drop-just-before-crash", "BackflowWritesDropped", "git_writes_dropped_total", `reason="refused"`,
		"--2---------------------------",
		"---000000000000000000000000000",
		"..!!!!!!!!!!!!!!!............."},
	{"old-drop-and-missed-scrapes", "BackflowWritesDropped", "git_writes_dropped_total", `reason="refused"`,
		"1111111--111111111111111111111",
		"------------------------------",
		"!!!!!!!!!!!!!!!..............."},
	{"failover-without-drop", "BackflowWritesDropped", "git_writes_dropped_total", `reason="refused"`,
		"0000000000--------------------",
		"-----------0000000000000000000",
		".............................."},
	{"gap-while-running", "BackflowHistoryGap", "backflow_history_gaps_total", "",
		"000001111111111111111111111111",
		"------------------------------",
		".....!!!!!!!!!!!!!!..........."},
	{"gap-at-a-start", "BackflowHistoryGap", "backflow_history_gaps_total", "",
		"00----------------------------",
		"----------11111111111111111111",
		"..........!!!!!!!!!!!!!!!....."},
	{"short-holds", "BackflowAppliersHeld", "appliers_held", `reason="initial_snapshots"`,
		"111111110001111111100000000000",
		"------------------------------",
		".............................."},
	{"hold-across-failover", "BackflowAppliersHeld", "appliers_held", `reason="initial_snapshots"`,
		"0011111-----------------------",
		"-------01111111111110000000000",
		"............!!!!!!!!!........."},
	{"failing-applier", "BackflowApplierFailing", "backflow_applier_state", `state="failing"`,
		"111111111111111111110000000000",
		"------------------------------",
		"...............!!!!!!........."},
	{"suspended-applier", "BackflowApplierFailing", "backflow_applier_state", `state="waiting"`,
		"111111111111111111111111111111",
		"------------------------------",
		".............................."},
	{"held-edits", "BackflowEditsHeld", "backflow_held_edits", "",
		"012345678900000123000000000000",
		"------------------------------",
		"......!!!!!..................."},
	{"waiting-across-failover", "BackflowChangesWaiting", "backflow_pending_changes", `reason="Conflict"`,
		"0011111111--------------------",
		"----------02222222222220000000",
		".................!!!!!!!......"},
	{"decided-soon", "BackflowChangesWaiting", "backflow_pending_changes", `reason="MassDeletion"`,
		"099999999990000000000000000000",
		"------------------------------",
		".............................."},
	{"removal-in-its-first-hour", "BackflowChangesWaiting", "backflow_pending_changes", `reason="Removal"`,
		"111111111111111111111111111111",
		"------------------------------",
		".............................."},
	{"held-is-no-wait", "BackflowChangesWaiting", "backflow_pending_changes", `reason="Held"`,
		"111111111111111111111111111111",
		"------------------------------",
		".............................."},
	{"unpushed-is-no-wait", "BackflowChangesWaiting", "backflow_pending_changes", `reason="Unpushed"`,
		"111111111111111111111111111111",
		"------------------------------",
		".............................."},
	{"stalled", "BackflowTargetStalled", "backflow_target_state", `state="stalled"`,
		"111000111111111100000000000000",
		"------------------------------",
		"...........!!!!!!............."},
	{"retrying", "BackflowTargetNotReady", "backflow_target_state", `state="retrying"`,
		"111111111111111111110000000000",
		"------------------------------",
		"...............!!!!!!........."},
	{"suspended", "BackflowPushesFailing", "backflow_branch_state", `state="suspended"`,
		"111111111111111111111111111111",
		"------------------------------",
		".............................."},
	{"outage", "BackflowPushesFailing", "backflow_branch_state", `state="retrying"`,
		"110001111111111000000000000000",
		"------------------------------",
		"..........!!!!!!.............."},
	{"relabelled-for-no-shard", "BackflowBranchUnserved", "backflow_branch_served", "",
		"111110000000000000000000000000",
		"000000000000000000001111111111",
		"...........!!!!!!!!!.........."},
	{"failover-of-its-shard", "BackflowBranchUnserved", "backflow_branch_served", "",
		"1111111111---11111111111111111",
		"000000000000000000000000000000",
		".............................."},
	// Of two shards, one changes its leader and then vanishes. The other's story comes next.
	{"backflow-leader-a", "BackflowNoLeader", "leader_election_master_status", "",
		"11111-----00000---------------",
		"000000111111111---------------",
		"..................!!!!!!!!!!!!"},
	{"backflow-leader-b", "BackflowNoLeader", "leader_election_master_status", "",
		"111111111111111111111111111111",
		"111111111111111111111111111111",
		"..................!!!!!!!!!!!!"},
}

// TestAlertsFireWhenDue has Prometheus scrape a history whole, and evaluate
// each rule over it, since the rules wait for longer than a test can.
func TestAlertsFireWhenDue(t *testing.T) {
	t.Parallel()
	monitoring := renderMonitoring(t, "shards: [{name: a, selector: a}, {name: b, selector: '!a'}]")
	start := time.Now().Add(-(timelineMinutes + 1) * time.Minute).Truncate(time.Second)
	history := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for _, story := range alertStories {
			_, _ = w.Write([]byte(story.samples(start)))
		}
	}))
	t.Cleanup(history.Close)
	w := watchedShop{Scenario: &scenario.Scenario{T: t}, prometheus: startPrometheus(t, monitoring, history.URL)}
	w.waitValue("up", 1)
	manual, err := os.ReadFile("../../docs/metrics.md")
	w.Must(err)

	for _, rule := range monitoring.rules {
		if !strings.Contains(string(manual), "### "+rule.Alert+"\n") {
			t.Errorf("docs/metrics.md has no runbook for %s", rule.Alert)
		}
		// A rule is evaluated after each minute's second sample.
		first := start.Add(45 * time.Second).Unix()
		var result model.Matrix
		w.Must(w.prometheus.ask("query_range", url.Values{
			"query": {rule.Expr}, "step": {"60"}, "start": {fmt.Sprint(first)}, "end": {fmt.Sprint(first + 60*(timelineMinutes-1))},
		}, &result))
		stories := slices.DeleteFunc(slices.Clone(alertStories), func(s alertStory) bool { return s.alert != rule.Alert })
		if len(stories) == 0 {
			t.Errorf("%s has no story", rule.Alert)
		}
		for _, story := range stories {
			if got := story.firing(result, first, time.Duration(rule.For)); got != story.fires {
				t.Errorf("%s, %s:\n got %s\nwant %s", rule.Alert, story.name, got, story.fires)
			}
		}
	}
}

// samples writes two for each minute of each pod.
func (s alertStory) samples(start time.Time) string {
	var text strings.Builder
	for pod, timeline := range []string{s.podA, s.podB} {
		for i := range 2 * timelineMinutes {
			if value := timeline[i/2]; value != '-' {
				at := start.Add(time.Duration(i) * 30 * time.Second)
				fmt.Fprintf(&text, "%s{pod=\"%d\",name=%q,%s} %c %d\n", s.metric, pod, s.name, s.label, value, at.UnixMilli())
			}
		}
	}
	return text.String()
}

// firing marks the minutes at which a rule had had a result for the whole wait.
func (s alertStory) firing(result model.Matrix, first int64, wait time.Duration) string {
	timeline := []byte(strings.Repeat(".", timelineMinutes))
	for _, series := range result {
		if name, named := series.Metric["name"]; named && string(name) != s.name {
			continue
		}
		var since, last model.Time
		for _, point := range series.Values {
			if point.Timestamp.Sub(last) > time.Minute {
				since = point.Timestamp
			}
			if last = point.Timestamp; last.Sub(since) >= wait {
				timeline[(last.Unix()-first)/60] = '!'
			}
		}
	}
	return string(timeline)
}
