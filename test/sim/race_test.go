//go:build race

package sim

// A schedule runs in one goroutine, so the race detector only has the sharing out of
// schedules to check. A few do for that, and the usual number would take it ten minutes.
func init() { *seeds = 200 }
