// Package builder builds controllers that skip needless reconciles by default. You call it like controller-runtime's
// builder, so to move a controller you change only an import and the constructor.
//
// A watch with no rule follows every change with a reconcile, and [postpones] the updates that keep repeating to no
// effect. A rule from [When] drops the updates that it does not name. Pass the manager's options through [Instrument],
// so that the builder can see which updates lead to work, and can guard against a stale cache.
//
// The [glossary] defines the words that this package uses.
//
// [postpones]: https://github.com/quietwatch/quietwatch/blob/main/docs/postponing.md
// [glossary]: https://github.com/quietwatch/quietwatch/blob/main/docs/glossary.md
package builder
