package builder_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

type unregistered struct{ corev1.Secret }

var _ = Describe("Build", func() {
	type chain = *builder.Builder
	secret, widget := &corev1.Secret{}, &testapi.Widget{}
	with := func(opts ...builder.ForOption) func(chain) chain {
		return func(b chain) chain { return b.For(widget, opts...) }
	}
	refers := func(ref handlers.Reference, opts ...builder.ForOption) func(chain) chain {
		return func(b chain) chain { return b.For(widget, opts...).WatchesReferenced(secret, ref) }
	}
	watches := func(kind client.Object, opts ...builder.WatchesOption) func(chain) chain {
		return func(b chain) chain { return b.Watches(kind, &handler.EnqueueRequestForObject{}, opts...) }
	}
	inShop, onStatus := predicates.InNamespace("shop"), builder.When(predicates.LabelChanged(), predicates.StatusChanged())

	DescribeTable("refuses, naming the controller and the cause", func(mistake func(chain) chain, cause string) {
		err := mistake(builder.ControllerManagedBy(NewOperator().Manager).Named("dns")).Complete(Idle)
		Expect(err).To(MatchError(And(HavePrefix(`controller "dns": `), ContainSubstring(cause))))
	},
		Entry("a misspelt reference", refers(handlers.ByPath("spec.secertName")),
			`watch on Secret: path "spec.secertName": testapi.Spec has no field "secertName" (did you mean "secretName"?)`),
		Entry("a misspelt rule", with(builder.When(predicates.PathChanged("spec.sise"))), `did you mean "size"?`),
		Entry("a rule for another type", with(builder.When(predicates.FieldChanged((*corev1.Pod).GetName))),
			"takes *v1.Pod, but the object is a *testapi.Widget"),
		Entry("a typed rule on metadata", with(builder.OnlyMetadata, builder.When(predicates.FeatureFlagChanged(flagsOf))),
			"PartialObjectMetadata"),
		Entry("an event filter for another type", func(b chain) chain {
			return b.For(widget).Owns(secret).WithEventFilter(predicates.FeatureFlagChanged(flagsOf))
		}, "watch on Secret: FeatureFlagChanged()"),
		Entry("a reference for another type", refers(handlers.ByName((*corev1.Pod).GetFinalizers)), "takes *v1.Pod"),
		Entry("a kind missing from the scheme", func(b chain) chain { return b.For(widget).Owns(&unregistered{}) },
			"*builder_test.unregistered is not in the scheme"),
		Entry("a For kind missing from the scheme", func(b chain) chain { return b.For(&unregistered{}).Owns(secret) },
			"AddToScheme"),
		Entry("WatchesReferenced without For", func(b chain) chain {
			return b.WatchesReferenced(secret, handlers.ByPath("spec.secretName"))
		}, "WatchesReferenced needs For"),
		Entry("Owns without For", func(b chain) chain { return b.Owns(secret) }, "Owns needs For"),
		Entry("a nil handler", func(b chain) chain { return b.Watches(secret, nil) }, "watch on Secret: the handler is nil"),
		Entry("a nil object", func(b chain) chain { return b.For(nil) }, "For: the object is nil"),
		Entry("a nil source", func(b chain) chain { return b.WatchesRawSource(nil) }, "the source is nil"),
		Entry("a nil option", with(nil), "an option is nil"),
		Entry("a nil predicate", with(builder.WithPredicates(nil)), "a predicate is nil"),
		Entry("an empty reference", refers(handlers.Reference{}), "the Reference is empty"),
		Entry("a path to a number", refers(handlers.ByPath("spec.size")), "int64 is not a name"),
		Entry("a name beside a namespace", refers(handlers.ByPath("spec.refs[*].name")), `(use "spec.refs[*]")`),
		Entry("a path that metadata lacks", refers(handlers.ByPath("spec.secretName"), builder.OnlyMetadata),
			"metadata-only referrer"),
		Entry("a Scope in When", with(builder.When(predicates.Named("a"))), "use builder.Where"),
		Entry("an empty When", with(builder.When()), "LifecycleOnly()"),
		Entry("Loud beside When", with(builder.Loud(), builder.When(predicates.StatusChanged())), "remove one of them"),
		Entry("WithPredicates twice", with(builder.WithPredicates(), builder.WithPredicates()), "given twice"),
		Entry("For twice", func(b chain) chain { return b.For(widget).For(secret) }, "For is called twice"),
		Entry("a maxDelay with no unit", func(b chain) chain { return b.For(widget).Adaptive(60) }, "60ns, which is below"),
		Entry("InNamespace on a cluster-scoped kind",
			watches(&testapi.Cluster{}, builder.Where(predicates.Named("a"), inShop)),
			`watch on Cluster: InNamespace("shop") matches no object, because the kind is cluster-scoped`),
		Entry("the same within a rule", watches(&testapi.Cluster{},
			builder.When(inShop.When(predicates.LabelChanged()).Ignoring("spec.size"))), "cluster-scoped"),
		Entry("the same as a predicate", watches(&testapi.Cluster{}, builder.WithPredicates(&inShop)), "cluster-scoped"),
		Entry("StatusChanged on a kind with no status", watches(secret, onStatus),
			"watch on Secret: StatusChanged() passes no update, because the kind has no status"),
		Entry("the same if unstructured", watches(Unstructured(corev1.SchemeGroupVersion.WithKind("Secret"), ""), onStatus),
			"has no status"),
		Entry("no watch", func(b chain) chain { return b }, "nothing would wake it"),
	)

	It("describes each watch, defaults included, and logs that once", func() {
		b := widgets(NewOperator(), builder.Where(predicates.Named("w"))).
			Owns(&appsv1.Deployment{}).
			Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.Funcs{})).
			WatchesReferenced(secret, handlers.ByPath("spec.secretName"), builder.Loud())
		Expect(b.Describe()).To(Equal(`controller "widget"
  For Widget: where Named("w"), every event, postponing repeats in the status
  Owns Deployment: every event, postponing repeats of noise
  Owns Deployment #2: if predicate.TypedFuncs
  WatchesReferenced Secret ByPath("spec.secretName"): every event`))
		Expect(b.Complete(Idle)).To(Succeed())
		Expect(Log.Lines("Owns Deployment: every event")).To(HaveLen(1))
	})

	It("logs a reconcile's lines at the manager's verbosity, from their own call sites", func(ctx SpecContext) {
		op := NewOperator(func(opts *manager.Options) {
			opts.Logger = funcr.New(func(_, line string) { _, _ = fmt.Fprintln(&Log, line) },
				funcr.Options{LogCaller: funcr.All, Verbosity: 2}).V(1)
		})
		run(ctx, op, widgets(op), reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			for _, logger := range []logr.Logger{log.FromContext(ctx), log.FromContext(ctx, "a", "b").WithName("c")} {
				logger.V(1).Info("Shown")
				logger.Error(nil, "Shown")
				logger.V(2).Info("Hidden")
			}
			return reconcile.Result{}, nil
		}))
		Step(ctx, op, Create(Widget("a", testapi.Spec{})))
		Expect(Log.Lines("Shown")).To(And(HaveLen(4),
			HaveEach(And(ContainSubstring("build_test.go"), ContainSubstring(`"name"="a" "reconcileID"=`)))))
		Expect(Log.Lines("Hidden")).To(BeEmpty())
	})

	It("keeps upstream's log fields and concurrency, and the user's cache and client", func(ctx SpecContext) {
		var made []string
		op := NewPlainOperator(func(opts *manager.Options) {
			opts.Controller.GroupKindConcurrency = map[string]int{"Widget.test.quietwatch.dev": 2}
			opts.NewCache = func(cfg *rest.Config, o cache.Options) (cache.Cache, error) {
				made = append(made, "cache")
				return cache.New(cfg, o)
			}
			opts.NewClient = func(cfg *rest.Config, o client.Options) (client.Client, error) {
				made = append(made, "client")
				return client.New(cfg, o)
			}
			*opts = builder.Instrument(builder.Instrument(*opts))
		})
		var together sync.WaitGroup
		together.Add(2)
		run(ctx, op, widgets(op), reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			log.FromContext(ctx).Info("Working")
			together.Done()
			together.Wait()
			return reconcile.Result{}, nil
		}))
		Expect(Step(ctx, op, Create(Widget("a", testapi.Spec{})), Create(Widget("b", testapi.Spec{})))).
			To(envtest.HaveReconciled("widget"))
		Expect(made).To(Equal([]string{"cache", "client"}))
		Expect(Log.Lines("builder.Instrument")).To(BeEmpty())
		Expect(Log.Lines("Working")).To(ContainElement(ContainSubstring(
			`"controller":"widget","controllerGroup":"test.quietwatch.dev","controllerKind":"Widget",` +
				`"Widget":{"name":"a","namespace":"` + Namespace + `"},"namespace":"` + Namespace + `","name":"a"`)))
	})
})
