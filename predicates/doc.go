// Package predicates decides which changes wake a controller. Each value is a controller-runtime predicate. It works on
// typed, unstructured and metadata-only objects, with controller-runtime's builder or with this module's.
//
// A [Change] selects updates, and a [Scope] selects objects. If they cannot decide, they pass the event. This happens
// for a nil object, for an object of an unexpected type, and when your function panics. Your functions receive the
// cache's own objects, and must not modify them.
//
// The [manual] shows what wakes each rule, and how to write a path. The [glossary] defines noise and lifecycle events.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/predicates.md
// [glossary]: https://github.com/quietwatch/quietwatch/blob/main/docs/glossary.md
package predicates
