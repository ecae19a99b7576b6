// Package engine runs a controller after it has been built. It takes each event from an informer to the queue, and each
// request from the queue to the reconciler.
//
// # One event
//
//  1. The informer stores the new version, and calls the watch on a goroutine of that watch's own (events.go).
//  2. The rule passes or drops the event (rule.go).
//  3. The handler adds a request to an eventQueue (queue.go). That lists the update's paths (update.go), asks the
//     postponer and the pacer how long the event waits, and notes the cause in the journal.
//  4. The gate (gate.go) puts the request into the controller's own queue, or parks it (parking.go) for one of the
//     reasons in reasons.go. It changes a priority only to keep a request from starving (starving.go).
//  5. A worker calls the gate's Get. Requeues and retries pass here too. If the request may not run yet (admission.go),
//     the gate parks it and takes the next one. Parking holds no worker, and calls neither Forget nor the rate limiter.
//  6. A run (run.go) is made, which is also the reconcile's context. The journal, the ledger, the tracker, the
//     postponer and the pacer are each called before the reconciler and after it. None of them calls back.
//
// # One write
//
//  1. The client wrapper of package intercept finds the run in the context. A write without a run is offered to the
//     reconciles that are running (follow.go).
//  2. Under SkipNoOpWrites, a write with a valid proof ends here (skip.go). Any other write first sends those that the
//     run has skipped (resend.go).
//  3. The write gets its one description (written.go). For each watch of the kind, the ledger (ledger.go) records a
//     write in flight. An event can come before the reply, so the ledger holds such events for this request.
//  4. The reply completes the description, which follow.go gives to all that need it. The body is parsed only if one of
//     them asks for it.
//  5. Each informer of the kind gets an expectation (expectation.go). If the request falls due while one is open, the
//     gate parks it (wait.go). A handler of the library's own closes it, so a slow handler of the user's does not
//     matter.
//  6. The event arrives. The ledger decides whether it was the request's own, and whether it must wake whatever the
//     rule (pending.go, staleness.go). For IgnoreOwnWrites (ignoring.go), intent.go checks that the write is all that
//     the event shows.
//  7. The handler's adds are made (decisions.go). A request that is due waits up to a second for that, so that one
//     reconcile covers both.
//
// Once a minute, the ledger forgets the writes that are older than two minutes and whose event cannot come any more.
// After an hour, it also forgets those whose object is not cached, or whose request has lost its For object.
//
// # Locks
//
// Each part has one mutex, and none calls another while it holds its own. The ledger returns decisions, which the
// engine carries out after the lock is released. Only these locks are held across a call:
//
//   - An index's registering comes before the informer's locks, because an index is added only once.
//   - The locks of the ledger and of the waits come before the informer's store, because the cached object must be read
//     together with the record of the write.
//   - A run's skipped.sending comes before any other, because no write may overtake those that are sent after all.
//   - A run's skipped.mu comes before the proofs, the habits and the store, because a write is skipped and held in one
//     step.
//   - The informer's store comes before a selector trie's lock, because the store calls the index function.
//   - The priority queue's lock comes before that of the starving requests, because the queue calls the rate limiter.
//   - In the harness, an informer's receiving comes before the tracker's lock, because no event may arrive while a
//     handler joins.
package engine
