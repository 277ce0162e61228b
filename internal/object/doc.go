// Package object tells intent from noise in Kubernetes objects, and merges
// live changes into the documents that stand in Git.
//
// A live [Object] is read against its [Schema], its managedFields and the
// target's [Rules]. That gives each field a role: somebody chose it, the
// server supplies it, or it is ignored. [Rules.Document], [Rules.Edit] and
// [Rules.Merge] all work from that one reading, so they never disagree.
//
// The package does no I/O and holds no mutable state.
package object
