package builder

// ObserveOnly lets you [try the rules] without risk. The controller gets every event at once, and a reconcile that does
// work although the rules would have dropped it is reported as a miss. Scopes and predicates still apply. It needs
// [Instrument].
//
// Only writes through the manager's client are seen, so changes outside the cluster are not.
//
// [try the rules]: https://github.com/quietwatch/quietwatch/blob/main/docs/moving.md#4-write-rules
func (b *Builder) ObserveOnly() *Builder {
	b.observeOnly = true
	return b
}

// Retiring marks a watch that you plan to delete, such as a hand-written watch that WatchesReferenced replaces. All its
// events are still delivered, but they count as events that the rules would drop. So if only this watch caused a
// reconcile, and that reconcile changed something, a miss is reported. It needs [Builder.ObserveOnly], and cannot be
// passed to For.
func Retiring() Option {
	return option(func(s *settings) { s.retiring = true })
}
