// Package predicates says which changes matter. Each value is a controller-runtime predicate, and works on
// typed, unstructured and metadata-only objects, with the upstream builder or this module's.
//
// A [Change] picks updates, and a [Scope] picks objects. In doubt they pass: a nil object, an object of
// another type and a function that panics all wake the controller.
//
// Every Change passes lifecycle events: create, delete and generic events, resyncs, and updates in which the
// UID changed, deletion began, or the finalizers or a quietwatch.dev/ annotation changed.
//
// Content is every field outside metadata and status. Noise is resourceVersion, managedFields, apiVersion
// and kind, the order of status.conditions, and their timestamps.
//
// A path is written in JSON names and covers all below it: spec.replicas, spec.volumes[*].secret.secretName,
// metadata.annotations[example.com/key].
//
// Functions given to this package receive the cache's own objects, and must not change them.
package predicates
