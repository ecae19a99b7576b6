package builder

// ObserveOnly lets you try the rules without risk. The controller gets every event, as with controller-runtime's
// builder, and the rules are only evaluated. If the rules would have prevented a reconcile, and that reconcile changes
// something in the cluster, this is reported as a miss. A miss is logged once for each watch and path, counted in a
// metric, and shown by explain.Handler. The report also lists the kinds that the reconcile read but the controller does
// not watch. ObserveOnly needs [Instrument].
//
// When and IgnoreOwnWrites drop no events, but scopes, WithPredicates and WithEventFilter still do.
// Only writes through the manager's client are seen, so changes outside the cluster are not.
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
