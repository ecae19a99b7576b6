// Package pacing decides when a controller reconciles an object again: while it waits, after a success, and when events
// arrive too fast.
//
// [Waiting] works in every controller from this module's builder. The other features need the builder's WithPacing or
// WithOverrides. The [manual] describes them.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/pacing.md
package pacing
