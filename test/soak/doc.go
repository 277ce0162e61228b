// Package soak edits a cluster while everything around the real binary
// fails, and checks that Git keeps up and that nothing leaks.
//
// The seed fixes the edits and the order of the faults, but not their timing.
package soak
