// Package builder builds controllers that skip needless reconciles by default. You call it like controller-runtime's
// builder, so to move a controller you change only an import and the constructor.
//
// Each watch has a rule, which decides which updates wake the controller. These are the default rules:
//
//	For                               predicates.DesiredStateChanged(), because the controller writes this status
//	Owns, Watches, WatchesReferenced  predicates.AnythingChanged(), because the controller reads their status
//	WatchesRawSource                  no rule
//
// Some controllers need the status updates of their For object: those that act on a status that someone else writes,
// and those that move through phases by writing their own status. For these, pass When(predicates.AnythingChanged()) to
// For.
//
// Pass the manager's options through [Instrument], so that the builder can guard against the races that come with any
// event filter.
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
