// Package predicates decides which changes wake a controller. Each value is a controller-runtime predicate. It works on
// typed, unstructured and metadata-only objects, with controller-runtime's builder or with this module's.
//
// A [Change] selects updates, and a [Scope] selects objects. If they cannot decide, they pass the event. This happens
// for a nil object, for an object of an unexpected type, and when your function panics.
//
// A path uses JSON field names, and includes everything below it. Examples are spec.replicas,
// spec.volumes[*].secret.secretName and metadata.annotations[example.com/key].
//
// The functions that you pass to this package receive the cache's own objects, and must not modify them.
//
// # Terms
//
//   - To wake a controller is to put a request in its queue.
//   - A rule is the Change that decides which updates of one watch wake the controller.
//   - A scope decides which objects of one watch matter.
//   - A lifecycle event, which every Change passes, is a create, a delete, a generic event, a resync, or an update in
//     which the UID changed, deletion began, or the finalizers or a quietwatch.dev/ annotation changed.
//   - Content is every field outside metadata and status.
//   - Noise is a change that does not alter an object's meaning: resourceVersion, managedFields, apiVersion, kind, and
//     the order and timestamps of status.conditions.
package predicates
