// Package bench replays recorded API server events through quietwatch's filters and its peers'. README.md gives
// the method.
package bench
