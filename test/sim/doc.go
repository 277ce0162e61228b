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
// # Known failures
//
// Faults were mended on seeds 1 to 200,000 of the first three worlds, and those pass but for
// 108040 of everyday use: a replay takes a person's edit for the applier's. These fail among the
// 100,000 from -first 3000001, and with pull requests among the 15,000 from -first 400001:
//
//	with appliers   3004702 3006076 3024562  an edit is in Git, and is not put back
//	                3047157 3007552          a journal's edit does not reach Git, or lacks its author
//	                3074097                  a snapshot older than an apply replaces somebody's commit
//	without         3008348 3079190          a document is left with another value than its object
//	                3036794 3055187 3057342  an edit is committed out of order, or when no longer live
//	pull requests   404768 407071 414916     a journal's edit does not reach Git
//	                401153 402204            an edit is committed twice, or Git goes back to an older one
//	                404515                   a document is left with another value than its object
package sim
