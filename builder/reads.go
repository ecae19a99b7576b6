package builder

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/instrument"
	"github.com/quietwatch/quietwatch/internal/tracking"
	"github.com/quietwatch/quietwatch/reads"
)

// WatchesReads wakes a request when something that its last reconcile read from the cache changes. See package
// [reads]. It needs [Instrument].
//
// The request's own For object is exempt, except through reads.Select. GetAPIReader is out of its sight.
func (b *Builder) WatchesReads(opts ...reads.Option) *Builder {
	b.tracksReads = true
	for _, opt := range opts {
		b.readOptions = append(b.readOptions, tracking.Option(opt))
	}
	return b
}

func (b *Builder) planReads(p *plan) {
	var primary schema.GroupKind
	if p.primary != nil {
		primary = p.primary.kind.GroupKind()
	}
	var err error
	if p.tracker, err = tracking.New(b.mgr, primary, b.readOptions); err != nil {
		p.fail(fmt.Errorf("%s: %w", viaReads, err))
		return
	}
	if instrument.Of(b.mgr) == nil {
		p.fail(needsInstrument(string(viaReads)))
	}
	p.extras = append(p.extras, fmt.Sprintf("%s: %s", viaReads, p.tracker))
}

func needsInstrument(feature string) error {
	return errors.New(feature + " needs to see the reconciler's requests (pass the manager's options through " +
		"builder.Instrument, last)")
}

func (b *Builder) newReadsSource(p *plan, r *runner) source.Source {
	mgr := b.mgr
	return readsSource{func(ctx context.Context, q enqueue.Queue) error {
		p.tracker.Log = r.log
		p.tracker.Watch = func(kind *tracking.Kind) func(context.Context) error {
			// A Select may ask for noise, so every event goes to the tracker, and the default rule with it.
			d := declaration{method: viaReads, object: kind.Object, settings: settings{optional: true}}
			w, _ := newWatch(mgr, d, nil) // The tracker knows the kind, and no option can be wrong.
			w.handler, w.rule = dependents(w, kind, w.rule), &rule{}
			w.arrived = func(_ context.Context, q enqueue.Queue) { addAll(q, kind.Dependents()) }
			w.ownWrites = r.ownWritesOf(w.kind.GroupKind())
			w.tracked = true
			w.joins(r)
			kind.Requeue = q.AddAfter
			_ = w.Start(ctx, q) // It fails only if started twice, or without Instrument.
			return w.WaitForSync
		}
		return nil
	}}
}

// dependents stands in for the watch's rule, so it counts the watch's events.
func dependents(w *watch, kind *tracking.Kind, changes *rule) handler.EventHandler {
	always := func() bool { return true }
	wake := func(q enqueue.Queue, before, after client.Object, changed func() bool) {
		requests := kind.Concerned(before, after, changed)
		w.account.Count(len(requests) > 0)
		addAll(q, requests)
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q enqueue.Queue) { wake(q, nil, e.Object, always) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q enqueue.Queue) { wake(q, e.Object, nil, always) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q enqueue.Queue) {
			wake(q, e.ObjectOld, e.ObjectNew, func() bool { return changes.judge(ctx, e) != dropped })
		},
	}
}

func addAll(q enqueue.Queue, requests sets.Set[reconcile.Request]) {
	for request := range requests {
		q.Add(request)
	}
}

// readsSource starts a watch for each kind when it is first read.
type readsSource struct{ source.Func }

func (readsSource) String() string { return string(viaReads) }
