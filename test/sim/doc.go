// Package sim runs the state machine of package mirror through seeded schedules
// of edits, decisions and faults, against models of a cluster, a Git host, a
// folder, Flux and Argo CD.
//
// A referee, who knows who made each write, checks the promises from the
// machine's inputs, effects and status. Only people's edits become commits, and
// what a person did last ends in Git and live, or they are told why not.
// excuse_test.go has the exceptions, each with the greatest rate that may occur.
//
// There are four worlds: without appliers, with them, with them in everyday use, and with
// pull requests. Edits have user names under even seeds, and none under odd ones. With
// appliers, two edits in five remove a field or an object, which alone can leave the actor
// unknown, and at most 4% of nameless edits may wait as UnknownActor. In everyday use it is
// one in seven and 1%, and the mutating webhook misses one write in ten. The world with pull
// requests has no forced push of the branch, no repointing and no deleted target.
//
//	go test ./test/sim                                # half a minute
//	go test ./test/sim -seeds 200000 -timeout 0 -v    # a long run, with its rates
//	go test ./test/sim -run WithAppliers -seed 42 -v  # one schedule, with its trace
//
// # Untried seeds
//
// Of the seeds that no run has tried, about one in 50,000 fails, and one in 15,000 with pull requests.
// Somewhat more than half of these show a fault of the machine, and the others one of the referee. Once
// mended, a seed goes into TestRareSchedules, or becomes a script of package mirror.
//
// One is known to fail: in 55400, with pull requests, a converged machine takes one more snapshot.
package sim
