// Package reads makes a request depend on what its reconcile read.
//
// With the builder's WatchesReads, each cached Get or List in a reconcile makes that request wake when the
// object changes, arrives or goes, or enters or leaves the list. The reconciler needs no change, if it reads
// through the manager's client with its own context. This package narrows or widens that.
//
// The request's own For object is exempt, except through [Select]: the For rule governs it. A reconcile that
// succeeds replaces the request's dependencies, and one that fails or waits adds to them.
package reads
