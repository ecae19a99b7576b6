// Package handlers maps an event to the requests that must be reconciled. Each handler works with controller-runtime's
// builder or with this module's. A [Reference] declares once how one kind points at another, and the [manual] shows how
// to use one.
//
// For an update, both the old and the new object are mapped. Events from the initial list and from resyncs keep their
// low priority. A failed lookup is retried after 10 ms, and then with a backoff of up to 30 seconds, within the limits
// that [EnqueueMapped] states.
//
// The functions that you pass to this package receive the cache's own objects, and must not modify them.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/references.md
package handlers
