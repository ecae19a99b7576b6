package simulation

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"slices"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/pacing"
)

// replica is one Pod of the operator. After a crash, a new process takes its place.
type replica struct {
	world   *world
	resumed chan struct{}

	memory        reflect.Value // the library's
	reconciler    reconcile.Reconciler
	cached        int  // the version that its cache is known to hold
	queued, polls bool // it will reconcile at once, or after a long time

	// These describe the reconcile that is under way.
	busy          bool
	delay         delay
	calls         []made // those whose results it may still act on
	first, latest int    // the versions that it has read, and that it last read or wrote
	lock          int    // the resourceVersion that its last write was locked to
	fault         *fault // of the current call
}

// made is a call, as far as the reconciler can tell.
type made struct {
	call            call
	subject, result string
	slow            bool
}

func (w *world) addReplica() {
	r := &replica{world: w, resumed: make(chan struct{})}
	w.replicas = append(w.replicas, r)
	r.start()
}

func (r *replica) start() {
	w := r.world
	w.processes++
	r.cached, r.queued, r.polls, r.busy, r.fault = len(w.versions)-1, true, false, false, nil
	var outside external.Client[*widget] = cloud{r}
	if w.finder {
		outside = searchableCloud{cloud{r}}
	}
	opts := []external.Option{external.WithVisibilityLag(lag)}
	if w.deterministic {
		opts = append(opts, external.WithDeterministicExternalName())
	}
	var library any
	switch c := clusterOf(r, cluster.Cluster.GetEventRecorder); {
	case w.bare:
		guard := must(external.NewGuard(c, &bareWidget{}, bareCloudOf(outside), opts...))
		create := func(ctx context.Context, obj *widget) (string, error) { return guard.Create(ctx, (*bareWidget)(obj)) }
		library, r.reconciler = guard, ownReconciler{c.GetClient(), create, outside}
	case w.guardOnly:
		guard := must(external.NewGuard[*widget](c, &widget{}, outside, opts...))
		library, r.reconciler = guard, ownReconciler{c.GetClient(), guard.Create, outside}
	default:
		r.reconciler = must(external.NewReconciler(c, &widget{}, outside, opts...))
		library = r.reconciler
	}
	r.memory = reflect.ValueOf(library).Elem().FieldByName("memory")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// reconcile is followed by another as in a controller: at once after an error, and later after a wait or a requeue.
func (r *replica) reconcile() {
	r.queued, r.polls, r.busy, r.calls, r.first, r.latest, r.lock = false, false, true, nil, 0, 0, 0
	ctx := logr.NewContext(context.Background(), funcr.New(func(_, line string) { r.report(line) }, funcr.Options{}))
	result, err := r.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: "w"}})
	r.busy, r.polls = false, pacing.IsWaiting(err) || result.RequeueAfter > 0
	r.queued = r.queued || err != nil && !r.polls && !errors.Is(err, reconcile.TerminalError(nil))
}

func (r *replica) report(text string) { r.world.reports = append(r.world.reports, text) }

// do makes a call, through whatever fault is chosen for it. Effect returns what the reconcile learns from it.
func (r *replica) do(c call, subject string, effect func() (string, error)) (f *fault, err error) {
	r.forgetCallsBefore(c)
	r.calls = append(r.calls, made{call: c, subject: subject})
	this := &r.calls[len(r.calls)-1]
	for f = r.nextFault(c); f.happens != nil; f = r.nextFault(c) {
		if f.happens(r.world); f.dies {
			r.start()
			runtime.Goexit()
		}
		r.wait(f.before)
	}
	r.exitIfOver()
	r.fault, this.slow = f, f.before == hangs || f.after == hangs
	if r.wait(f.before); !f.noEffect {
		if this.result, err = effect(); err != nil {
			this.result = err.Error()
		}
	}
	if r.exitIfOver(); f.dies {
		r.start()
		runtime.Goexit()
	}
	if r.wait(f.after); f.fails {
		this.result, err = "an error", errTimeout
	}
	if f.reply != nil {
		this.result = f.name
	}
	r.fault = nil
	return f, err
}

// forgetCallsBefore lets runs merge sooner. At these calls, all that a reconcile has learnt is in the library's notes,
// in the object that it holds, and in the call's subject. Create also depends on the calls that confirmed its attempt.
func (r *replica) forgetCallsBefore(c call) {
	switch last := len(r.calls) - 1; {
	case c == create:
		r.calls = r.calls[max(last-2, 0):]
	case c == patchStatus, c == observe && r.calls[last].call != update && r.calls[last].call != remove:
		r.calls = nil
	}
}

var noFault = &fault{}

func (r *replica) nextFault(c call) *fault {
	w := r.world
	if w.over {
		return noFault
	}
	f, goOn := w.choose(r, c)
	if w.over = !goOn; f == nil {
		return noFault
	}
	w.landed = w.landed || w.first(func(r *resource) bool { return r.late }) != nil
	w.history = append(w.history, event{f, c, slices.Index(w.replicas, r)})
	return f
}
