// Package external creates a resource outside the cluster exactly once, through crashes, lost replies and outages of
// the API server. [NewReconciler] returns a complete reconciler. If you have your own, call a [Guard] from it. The
// [manual] describes the record that they keep on the object, and how an unknown outcome is resolved.
//
// Create is called only if the API server's reply shows that the attempt was stored. So with a dry-run client, or a
// webhook that removes the annotation or the finalizer, nothing is created and the reconcile fails. Recording the
// outcome is retried for ten seconds, even after the context has ended. If that fails, the process logs the id, and
// records it in the next reconcile.
//
// # Events
//
// Each event is also logged, because the API server refuses events in a namespace that is being deleted. An event's
// text is cut to 1,024 bytes, and the log has all of it.
//
//   - OutcomeUnknown: a person must find out whether the resource exists.
//   - Vanished: a created resource went missing, and is created again.
//   - AttemptGivenUp, LateResource: an attempt is no longer waited for, or has created a resource after all.
//   - RecordRemoved, FinalizerRemoved: another writer keeps removing the record or the finalizer.
//   - RecordRefused: the CRD does not accept the condition with the record.
//   - InvalidDeletionPolicy: the policy is neither "delete" nor "orphan", in any letter case.
//   - Orphaned, ForeignAttempt: a resource exists, or may, that no object names.
//   - ResourceLeft: a deleted object left a resource, or could not see the one to delete.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/external.md
package external
