package builder

// IgnoreOwnWrites drops the event from [your own write], so that creating or updating a child costs one reconcile
// instead of two. The reconciler must finish its work with the write's reply. The option also applies to tracked reads
// of the same kind. It needs [Instrument].
//
// These events still wake the request:
//
//   - a deletion, a change of finalizers or of a reference, and an object that enters or leaves a [Where];
//   - the event from a write that failed or timed out, or that came after the wait for it had ended;
//   - a change that a relist has merged with another, and a default that the server added to a patch;
//   - the event from an apply that created the object, if managedFields shows another writer;
//   - the event from a patch without a lock, if it is seen through a metadata-only watch or a ByObject transform;
//   - a field that a write without a lock removes by leaving it out;
//   - a list element that an apply or a strategic patch without a lock removes, or edits although the element has no
//     name, type or uid.
//
// [your own write]: https://github.com/quietwatch/quietwatch/blob/main/docs/writes.md#events-from-your-own-writes
func IgnoreOwnWrites() Option {
	return option(func(s *settings) { s.ignoreOwnWrites = true })
}
