// Package sim runs the state machine of package mirror through seeded schedules
// of edits and faults, against a model cluster and a model remote. An oracle
// that sees only inputs, effects and status checks each step, and that Git
// converges once the faults stop.
//
//	go test ./test/sim                            # a few seconds
//	go test ./test/sim -seeds 1000000 -timeout 0  # a long run
//	go test ./test/sim -seed 42 -v                # one schedule, with its trace
package sim
