// Package builder builds controllers that skip needless reconciles by default. You call it like controller-runtime's
// builder, so to move a controller you change only an import and the constructor.
//
// A watch with no rule follows every change with a reconcile. If the status of a For object, or the noise of any
// object, keeps changing to no effect, its updates are postponed so that they share one reconcile a minute. A
// reconciler that keeps waking itself through such updates comes to rest, or slows to the same pace. [Builder.Adaptive]
// postpones more, and a rule from [When] drops the updates that it does not name. docs/postponing.md has the details.
//
// Pass the manager's options through [Instrument], so that the builder can see which updates lead to work, and can
// guard against a stale cache.
//
// # Terms
//
//   - To wake a request, or its controller, is to put the request in the controller's queue.
//   - A rule, which you set with [When], decides which updates of one watch wake the controller.
//   - A scope, which you set with [Where], decides which objects of one watch matter.
//   - Noise is a change that does not alter an object's meaning: resourceVersion, managedFields, apiVersion, kind, and
//     the order and timestamps of status.conditions.
//   - A lifecycle event, which every rule passes, is a create, a delete, a generic event, a resync, or an update in
//     which the UID changed, deletion began, or the finalizers or a quietwatch.dev/ annotation changed.
//   - A tracked read is a Get or List that [Builder.WatchesReads] has recorded, so that a change in its result wakes
//     the request.
package builder
