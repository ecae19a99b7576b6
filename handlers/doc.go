// Package handlers maps an event to the requests that must be reconciled. Each handler is a controller-runtime event
// handler, and works with controller-runtime's builder or with this module's.
//
// A [Reference] declares once how one kind points at another. This package derives the index, the lookup and the
// mapping from it. For an update, both the old and the new object are mapped. A failed lookup is retried in the
// background until it succeeds or the controller stops. Events from the initial list and from resyncs keep their low
// priority.
//
// The functions that you pass to this package receive the cache's own objects, and must not modify them.
//
// # Terms
//
//   - To wake an object is to put its request in the controller's queue.
//   - A reference is a field or function by which one object, the referrer, names or selects another, the target.
//   - A trigger wakes an object by the id of a resource outside the cluster.
package handlers
