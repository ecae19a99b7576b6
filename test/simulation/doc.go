// Package simulation runs package external against a cloud and an object store in memory, on a simulated clock, through
// every sequence of a few faults. test/README.md describes the model.
package simulation
