// Package sim runs the state machine of package mirror through seeded schedules
// of edits, decisions and faults, against models of a cluster, a Git host, a
// folder, Flux and Argo CD.
//
// A referee, who knows who made each write, checks the promises from the
// machine's inputs, effects and status. Only people's edits become commits, and
// what a person did last ends in Git and live, or they are told why not.
// excuse_test.go has the exceptions, each with the greatest rate that may occur.
//
//	go test ./test/sim                                # half a minute
//	go test ./test/sim -seeds 200000 -timeout 0 -v    # a long run, with its rates
//	go test ./test/sim -run WithAppliers -seed 42 -v  # one schedule, with its trace
package sim
