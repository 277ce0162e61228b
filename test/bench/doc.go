// Package bench measures the real binary against a real API server and Git
// over HTTP. Each figure is taken in turns with its baseline, so that their
// ratio holds on a busy machine too. Run it with `task bench`.
package bench
