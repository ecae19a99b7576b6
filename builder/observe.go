package builder

// ObserveOnly gives the controller every event, as upstream would, and judges its rules on the side. If a
// reconcile that the rules would have dropped changes something in the cluster, that is a wake that they would
// miss: it is logged once for each watch and path, counted, and shown by explain.Handler. It needs [Instrument].
//
// When, Where, the defaults and IgnoreOwnWrites drop nothing; WithPredicates and WithEventFilter still do. Only
// writes through the manager's client are seen, and nothing outside the cluster. Each write of such a reconcile
// costs up to two reads from the API server.
func (b *Builder) ObserveOnly() *Builder {
	b.observeOnly = true
	return b
}
