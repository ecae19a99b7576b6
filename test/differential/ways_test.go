package differential_test

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/predicates"
)

// way is one set-up of the reconciler.
type way struct {
	name   string
	habits habits
	plain  bool // without Instrument
	setUp  func(manager.Manager, reconcile.Reconciler) error
}

const pauseLabel = "paused"

var unpaused = predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetLabels()[pauseLabel] == "" })

// twinOf returns the same reconciler under upstream's builder.
func twinOf(ours way) way {
	return way{"upstream", ours.habits, true, func(mgr manager.Manager, r reconcile.Reconciler) error {
		referrers := func(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
			var all testapi.WidgetList
			_ = mgr.GetClient().List(ctx, &all) // A cached list fails only at shutdown.
			for _, w := range all.Items {
				if w.Spec.SecretName == secret.GetName() {
					requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&w)})
				}
			}
			return requests
		}
		var opts []ctrlbuilder.ForOption
		if ours.habits.pausable {
			opts = append(opts, ctrlbuilder.WithPredicates(unpaused))
		}
		b := ctrl.NewControllerManagedBy(mgr).For(&testapi.Widget{}, opts...).Owns(&corev1.ConfigMap{})
		if ours.habits.evicts {
			b.Owns(&corev1.Pod{})
		}
		return b.Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(referrers)).Complete(r)
	}}
}

type chain = func(*builder.Builder)

// quiet returns a set-up with this builder. Rule is the option of For, or nil.
func quiet(rule builder.ForOption, chains ...chain) func(manager.Manager, reconcile.Reconciler) error {
	return func(mgr manager.Manager, r reconcile.Reconciler) error {
		var opts []builder.ForOption
		if rule != nil {
			opts = append(opts, rule)
		}
		b := builder.ControllerManagedBy(mgr).For(&testapi.Widget{}, opts...)
		for _, chain := range chains {
			chain(b)
		}
		return b.Complete(r)
	}
}

func owning(opts ...builder.OwnsOption) chain {
	return func(b *builder.Builder) { b.Owns(&corev1.ConfigMap{}, opts...) }
}

func referring(b *builder.Builder) {
	b.WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName"))
}
func tracking(b *builder.Builder) { b.WatchesReads() }
func adaptive(b *builder.Builder) { b.Adaptive(300 * time.Millisecond) }
func skipping(b *builder.Builder) { b.SkipNoOpWrites() }

var (
	noStatus   = builder.When(predicates.DesiredStateChanged())
	noNoise    = builder.When(predicates.AnythingChanged())
	noOwnWrite = builder.IgnoreOwnWrites()
	everything = habits{readsEverything: true}
)

var ways = []way{
	{"the default", everything, false, quiet(nil, owning(), referring)},
	{"the default without Instrument", everything, true, quiet(nil, owning(), referring)},
	{"the default, tracked, with context.TODO", habits{readsEverything: true, losesContext: true}, false,
		quiet(nil, tracking)},
	{"adaptive, with context.TODO", habits{readsEverything: true, losesContext: true}, false,
		quiet(nil, owning(), referring, adaptive)},
	{"adaptive, tracked, skipping", habits{readsEverything: true, writesAlways: true}, false,
		quiet(nil, tracking, adaptive, skipping)},
	{"adaptive, skipping, pausable", habits{readsEverything: true, writesAlways: true, pausable: true}, false,
		quiet(builder.WithPredicates(unpaused), owning(), referring, adaptive, skipping)},
	{"short requeues, unwatched Pods, evictions", habits{requeues: true, evicts: true}, false,
		quiet(nil, owning(), referring)},
	{"skipping, short requeues, unwatched Pods", habits{writesAlways: true, requeues: true, evicts: true}, false,
		quiet(noStatus, owning(noNoise), referring, skipping)},
	{"rules, short requeues", habits{requeues: true}, false, quiet(noStatus, owning(noNoise), referring)},
	{"ignoring own writes", everything, false, quiet(noOwnWrite, owning(noOwnWrite), referring)},
	{"rules, tracked, ignoring own writes", habits{}, false, quiet(noStatus, owning(noNoise, noOwnWrite), tracking)},
	{"rules, skipping", habits{writesAlways: true}, false, quiet(noStatus, owning(noNoise), referring, skipping)},
	{"rules, skipping, ignoring own writes", habits{writesAlways: true}, false,
		quiet(noStatus, owning(noNoise, noOwnWrite), referring, skipping)},
}
