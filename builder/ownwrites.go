package builder

// IgnoreOwnWrites drops the event from your own write, so that creating or updating a child costs one reconcile instead
// of two. The event is dropped only for the request that made the write. The option also applies to tracked reads of
// the same kind. It needs [Instrument].
//
// An event is dropped only if the write is known to be the only change in it. On For, only the events from status
// writes are dropped. The only lifecycle event that can be dropped is the one from your own create. The reconciler must
// finish its work using the reply to the write, because it will not be called again for that change.
func IgnoreOwnWrites() Option {
	return option(func(s *settings) { s.ignoreOwnWrites = true })
}
