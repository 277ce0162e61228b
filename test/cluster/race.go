//go:build race

package cluster

const raceEnabled = true

// Slowdown is about how many times as long the operator takes under the race detector.
const Slowdown = 5
