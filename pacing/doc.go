// Package pacing decides when a controller reconciles an object again: while it waits, after a success, and when events
// arrive too fast.
//
// [Waiting] works in every controller from this module's builder. The other features need the builder's WithPacing or
// WithOverrides. These two also retry optimistic-lock conflicts without logging an error, up to four times in a row,
// and slow down hot loops.
//
// If [Policy.AllowAnnotations] is set, the For object may have these annotations:
//
//	quietwatch.dev/drift-interval  the object's drift interval: a duration of one second or more, or "never"
//	quietwatch.dev/paused          "true" stops the object's reconciles
//
// # Terms
//
//   - To wake an object is to put its request in the controller's queue.
//   - A drift poll is a reconcile at a fixed interval, the drift interval, to notice changes outside the cluster.
package pacing
