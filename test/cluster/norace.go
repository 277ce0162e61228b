//go:build !race

package cluster

const raceEnabled = false

// Slowdown is 1 without the race detector.
const Slowdown = 1
