// Package reads controls which reads of a reconcile can wake its request again.
//
// With the builder's WatchesReads, each Get or List through the manager's client is a [tracked read]. [Select] and
// [Untracked] track less, and [ViaMetadata] keeps a kind's data out of the cache.
//
// [tracked read]: https://github.com/quietwatch/quietwatch/blob/main/docs/references.md#tracked-reads
package reads
