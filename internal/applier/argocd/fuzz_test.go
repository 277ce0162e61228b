package argocd

import (
	"testing"
	"time"
)

func FuzzWindow(f *testing.F) {
	f.Add("0 22 * * MON-FRI", "8h", "Europe/Berlin", "shop-*")
	f.Add("TZ=UTC", "-1h", "../x", "{a,[")
	f.Add("* * * * *", "1h", "", "shop{")
	f.Fuzz(func(t *testing.T, schedule, duration, zone, pattern string) {
		globMatches(pattern, "shop")
		p, err := syncWindow{Kind: "deny", Schedule: schedule, Duration: duration, TimeZone: zone}.parse("default")
		if err != nil {
			return
		}
		now := time.Date(2026, 3, 28, 23, 30, 0, 1, time.UTC)
		if _, change := p.at(now); !change.IsZero() && !change.After(now) {
			t.Errorf("the next change is at %v", change)
		}
	})
}
