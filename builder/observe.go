package builder

import (
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/instrument"
	"github.com/quietwatch/quietwatch/internal/journal"
)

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

// trial is a run that the rules would have dropped.
type trial struct {
	*journal.Run
	wrote, excused, changed atomic.Bool
}

func (r *run) tryWrite(w *instrument.Write) func(instrument.Reply) {
	t := r.trial
	// The cache is ahead of its handlers, so this may be the work of an event that does pass. After the first
	// write, such an event may as well be its echo.
	if !t.wrote.Swap(true) && r.runner.journal.Wanted(r.request) {
		t.excused.Store(true)
	}
	if t.excused.Load() || t.changed.Load() {
		return func(instrument.Reply) {}
	}
	var live client.Reader
	if w.Host == r.runner.cluster.GetConfig().Host {
		live = r.runner.cluster.GetAPIReader()
	}
	changed := instrument.Effect(t, live, w)
	return func(reply instrument.Reply) {
		if !changed(reply) || t.changed.Swap(true) {
			return
		}
		for _, place := range t.Missed() {
			r.runner.log.Info("Warning: the rules would miss a wake. They would drop this change, and the reconcile "+
				"that it caused had work to do. Logged once for the watch and path",
				"watch", place.Watch, "path", place.Path, "request", r.request.NamespacedName, "wrote", w.Kind.Kind)
		}
	}
}
