// Package reads controls which reads of a reconcile can wake its request again. To wake a request is to put it in the
// controller's queue.
//
// With the builder's WatchesReads, each cached Get or List in a reconcile is a tracked read: the request is woken when
// the object is created, changed or deleted, or when an object enters or leaves the list. The reconciler needs no
// changes, as long as it reads through the manager's client with the context that it was given. [Select] and
// [Untracked] track less, and [ViaMetadata] tracks reads that bypass the cache.
//
// A read of the request's own For object is not tracked, unless you use [Select]. The rule on For, which decides which
// updates of that object wake the controller, applies instead.
//
// When a reconcile succeeds, its tracked reads replace the earlier ones of that request. When it fails, returns
// pacing.Waiting or sets Result.Requeue, they are added to the earlier ones.
package reads
