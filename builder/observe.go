package builder

// ObserveOnly gives the controller every event, as upstream would, and judges its rules on the side. If a
// reconcile that the rules would have dropped changes something in the cluster, that is a wake that they would
// miss: it is logged once for each watch and path, counted, and shown by explain.Handler. The report also names the
// kinds that the reconcile read and the controller does not watch. It needs [Instrument].
//
// When, Where, the defaults and IgnoreOwnWrites drop nothing; WithPredicates and WithEventFilter still do. Only
// writes through the manager's client are seen, and nothing outside the cluster. Each write of such a reconcile
// costs up to two reads from the API server.
func (b *Builder) ObserveOnly() *Builder {
	b.observeOnly = true
	return b
}

// Retiring marks a watch that you mean to delete, such as the hand-written one that a reference replaces. All its
// events are still delivered, and count as ones that the rules would drop. So a reconcile that only this watch caused,
// and that changed something, is reported as a miss. It needs [Builder.ObserveOnly].
func Retiring() Option {
	return option(func(s *settings) { s.retiring = true })
}
