// Package sim runs the state machine of package mirror through seeded schedules
// of edits and faults, against a model cluster and a model remote. An oracle
// that sees only inputs, effects and status checks each step, and that Git
// converges once the faults stop.
//
// With appliers, models of Flux and Argo CD write to the cluster too, and a
// referee who knows the writer of each change checks that only people's reach
// Git, and that those end up live. excuse_test.go names the exceptions.
//
//	go test ./test/sim                                # a few seconds
//	go test ./test/sim -seeds 100000 -timeout 0       # a long run
//	go test ./test/sim -run WithAppliers -seed 42 -v  # one schedule, with its trace
package sim
