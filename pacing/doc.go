// Package pacing says when a controller looks again: while it waits, after a success, and when events come
// too fast.
//
// [Waiting] works in every controller of this module's builder. The rest begins with the builder's WithPacing or
// WithOverrides, which also retry optimistic-lock conflicts quietly and damp hot loops.
//
// Where [Policy.AllowAnnotations] is set, the For object may carry:
//
//	quietwatch.dev/drift-interval  a duration of a second or more, or never
//	quietwatch.dev/paused          true
package pacing
