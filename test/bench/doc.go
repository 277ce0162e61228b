// Package bench measures the real binary against a real API server and Git
// over HTTP. Each figure is taken in the same run as its baseline. Run it with
// `task bench`, on a machine that does nothing else.
package bench
