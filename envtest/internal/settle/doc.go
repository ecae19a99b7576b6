// Package settle proves that an operator has nothing left to do. docs/testing.md lists the limits of the proof.
//
// etcd numbers every write, to any kind, in one sequence of revisions. It can also list a kind as it was at a past
// revision. The harness stands between each informer and its list and watch, around each handler, and before each
// queue.
//
//  1. It waits until every controller has started, every informer is watching, and no awaited work is left.
//  2. It reads the server's current revision, R.
//  3. It shows that each informer has received every event up to R. Either the informer's watch has reached R, or what
//     it holds equals the server's list at each revision since its last event. A list at R alone would miss an object
//     that came and went. Revisions that were proven before, or that are known to have changed another kind, are
//     skipped.
//  4. It waits until each handler has returned from all those events. The cache alone would hide a slow handler.
//  5. If nothing was enqueued, listed or added since step 1, the operator has settled. Otherwise it begins again.
//
// The queue wrapper owns all timers, which lets Advance fire them early. It tracks each request itself, because a
// queue's length misses a request that is being handed to a worker. The API server runs without its watch cache, which
// slows consistent lists, and without compaction, which removes past revisions. Informers list and then watch, and do
// not stream their first list.
//
// This command checks the proof under CPU load:
//
//	go test -race ./envtest -run TestEnvtest -ginkgo.label-filter=load -repeats=200
package settle
