// Package model has the types that the state machine shares with the packages
// around it: its inputs, its effects and its status. It decides nothing.
package model
