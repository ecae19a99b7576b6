package builder

// IgnoreOwnWrites drops the echo of a write for the request that made it, so that creating or updating a child
// costs one reconcile and not two. It also governs tracked reads of the kind, and needs [Instrument].
//
// An event is dropped only if that write is known to be all that it shows. On For, only status writes are. Of
// lifecycle events, only the echo of a create is. The reconciler must finish its work with the write's reply: it
// will not be called again to look at it.
func IgnoreOwnWrites() Option {
	return option(func(s *settings) { s.ignoreOwnWrites = true })
}
