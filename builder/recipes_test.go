package builder_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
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

// These specs follow the cases in docs/references.md and docs/predicates.md.
var _ = Describe("the manual's recipe", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	var secret *corev1.Secret
	BeforeEach(func() { op, w, secret = NewOperator(), Widget("w", testapi.Spec{}), Secret("s") })
	app := func(value string) *metav1.LabelSelector { return metav1.SetAsLabelSelector(labels.Set{"app": value}) }
	bySelector := handlers.BySelector(func(w *testapi.Widget) []*metav1.LabelSelector {
		return []*metav1.LabelSelector{w.Spec.Selector}
	})

	It("for a name or a selector follows both", func(ctx SpecContext) {
		naming, selecting := Widget("a", testapi.Spec{SecretName: "s"}), Widget("b", testapi.Spec{Selector: app("b")})
		other := Secret("other")
		Do(ctx, Create(w), Create(naming), Create(selecting))
		run(ctx, op, widgets(op).WatchesReferenced(secret, handlers.ByPath("spec.secretName").Or(bySelector)), Idle)
		Expect(Step(ctx, op, Create(other))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", naming))
		Expect(Step(ctx, op, Relabel(other, "app", "b"))).To(WakeOnly("widget", selecting))
		Expect(Step(ctx, op, Relabel(secret, "app", "b"))).To(WakeOnly("widget", naming, selecting))
		Expect(Step(ctx, op, Relabel(other, "app", "c"))).To(WakeOnly("widget", selecting))
		Expect(Step(ctx, op, Rotate(other))).To(envtest.BeQuiet())
	})

	It("for a nil selector wakes for every target, until the selector is set", func(ctx SpecContext) {
		ref := handlers.BySelector(func(w *testapi.Widget) []*metav1.LabelSelector {
			return []*metav1.LabelSelector{cmp.Or(w.Spec.Selector, &metav1.LabelSelector{})}
		})
		Do(ctx, Create(w), Create(Widget("picky", testapi.Spec{Selector: app("a")})))
		run(ctx, op, widgets(op).WatchesReferenced(secret, ref), Idle)
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", w))
		Step(ctx, op, Edit(w, func() { w.Spec.Selector = app("b") }))
		Expect(Step(ctx, op, Rotate(secret))).To(envtest.BeQuiet())
	})

	It("for a namespace's labels wakes for the Namespace, and for what was read in it", func(ctx SpecContext) {
		target := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Must(Env.NewNamespace(ctx))}}
		copied, unread := ConfigMap("copy"), ConfigMap("unread")
		copied.Namespace, unread.Namespace = target.Name, target.Name
		op, w.Spec.Selector = NewOperator(AlsoCaching(target.Name)), app(Namespace)
		Do(ctx, Create(w), Create(Widget("idle", testapi.Spec{Selector: app("none")})))
		run(ctx, op, widgets(op).WatchesReferenced(&corev1.Namespace{}, bySelector).WatchesReads(),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				// The API reader is not tracked, so only the reference can wake a Widget for a Namespace.
				var list corev1.NamespaceList
				err := op.Manager.GetAPIReader().List(ctx, &list, client.MatchingLabels(w.Spec.Selector.MatchLabels))
				for _, namespace := range list.Items {
					output := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "copy"}}
					_, failed := controllerutil.CreateOrUpdate(ctx, c, output, func() error { return nil })
					err = errors.Join(err, failed)
				}
				return err
			}))
		Expect(Step(ctx, op, Relabel(target, "app", "other"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Relabel(target, "app", Namespace))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Create(unread))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Delete(copied))).To(WakeOnly("widget", w))
		Live(ctx, copied)
		Expect(Step(ctx, op, Relabel(target, "app", "other"))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Delete(copied), Annotate(target, "a", "b"))).To(envtest.BeQuiet())
	})

	It("for a parent named in a label wakes the present and the former parent", func(ctx SpecContext) {
		other := Widget("other", testapi.Spec{})
		Do(ctx, Create(w), Create(other))
		parent := Must(handlers.EnqueueReferenced(op.Manager, w, handlers.ByPath("metadata.labels[example.com/cluster]")))
		run(ctx, op, widgets(op).Watches(secret, parent), Idle)
		Expect(Step(ctx, op, Create(secret), Relabel(secret, "cluster", "w"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Relabel(secret, "example.com/cluster", "w"))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Relabel(secret, "example.com/cluster", "other"))).To(WakeOnly("widget", w, other))
		Expect(Step(ctx, op, Delete(secret))).To(WakeOnly("widget", other))
	})

	It("for an owner that is not the controller wakes every owner", func(ctx SpecContext) {
		boss := Widget("boss", testapi.Spec{})
		Do(ctx, Create(w), Create(boss), Create(Widget("stranger", testapi.Spec{})))
		Expect(controllerutil.SetControllerReference(boss, secret, op.Manager.GetScheme())).To(Succeed())
		Expect(controllerutil.SetOwnerReference(w, secret, op.Manager.GetScheme())).To(Succeed())
		Expect(widgets(op).Named("plain").Owns(secret).Complete(Idle)).To(Succeed())
		run(ctx, op, widgets(op).Owns(secret, builder.MatchEveryOwner), Idle)
		Expect(Step(ctx, op, Create(secret))).To(And(WakeOnly("widget", boss, w), WakeOnly("plain", boss)))
		Expect(Step(ctx, op, Create(Secret("unowned")))).To(envtest.BeQuiet())
	})

	It("for no For runs one key under Adaptive, and not before a watched object exists", func(ctx SpecContext) {
		var runs tally
		summary := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-summary"}}
		run(ctx, op, builder.ControllerManagedBy(op.Manager).Named("summary").
			Watches(w, handlers.EnqueueKey(KeyOf(summary))).Adaptive(time.Hour), &runs)
		Expect(runs.Load()).To(BeZero())
		for _, act := range []Act{Create(w), Beat(w), Beat(w), Beat(w), makeNoise(w), Delete(w)} {
			Expect(Step(ctx, op, act)).To(WakeOnly("summary", summary))
		}
		Expect(Step(ctx, op, Create(secret))).To(envtest.BeQuiet())
	})

	It("for no For reaches owners and referrers through handlers", func(ctx SpecContext) {
		mgr, child := op.Manager, ConfigMap("child")
		w.Spec.SecretName = "s"
		Do(ctx, Create(w))
		Expect(controllerutil.SetControllerReference(w, child, mgr.GetScheme())).To(Succeed())
		run(ctx, op, builder.ControllerManagedBy(mgr).Named("mapped").Adaptive(time.Hour).
			Watches(child, handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), w)).
			Watches(secret, Must(handlers.EnqueueForReferencing(mgr, w, handlers.ByPath("spec.secretName")))), Idle)
		Expect(Step(ctx, op, Create(child))).To(WakeOnly("mapped", w))
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("mapped", w))
		Expect(Step(ctx, op, Resize(w), Create(Secret("other")), Create(ConfigMap("other")))).To(envtest.BeQuiet())
	})

	It("for Where keeps the status updates of an event filter, and its noise only without When", func(ctx SpecContext) {
		isMine := func(obj client.Object) bool { return obj.GetLabels()["app"] == "mine" }
		where := builder.Where(predicates.Satisfying(isMine))
		for name, b := range map[string]*builder.Builder{
			"filter":   widgets(op).WithEventFilter(predicate.NewPredicateFuncs(isMine)),
			"bare":     widgets(op, where),
			"stated":   widgets(op, where, builder.When(predicates.AnythingChanged())),
			"loud":     widgets(op, where, builder.Loud()),
			"adaptive": widgets(op, where).Adaptive(time.Hour),
		} {
			Expect(b.Named(name).Complete(Idle)).To(Succeed())
		}
		Start(ctx, op)
		woken := func(acts ...Act) (controllers []string) {
			for _, run := range Step(ctx, op, acts...).Reconciles {
				controllers = append(controllers, run.Controller)
			}
			return controllers
		}
		Expect(woken(Create(w), Resize(w))).To(BeEmpty())
		Expect(woken(Relabel(w, "app", "mine"))).To(ConsistOf("filter", "bare", "stated", "loud", "adaptive"))
		Expect(woken(Beat(w))).To(ConsistOf("filter", "bare", "stated", "loud", "adaptive"))
		Expect(woken(makeNoise(w))).To(ConsistOf("filter", "bare", "loud", "adaptive"))
		Expect(woken(Relabel(w, "app", "theirs"))).To(ConsistOf("bare", "stated", "loud", "adaptive"))
		Expect(woken(Annotate(w, "quietwatch.dev/reconcile-requested-at", "now"))).To(BeEmpty())
		Expect(woken(Resize(w), Delete(w))).To(BeEmpty())
	})

	Describe("for a heartbeat", func() {
		var node *corev1.Node
		var beats int64
		beat := func(ctx context.Context) error {
			beats++
			return EditStatus(node, func() {
				node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready", LastHeartbeatTime: metav1.Unix(beats, 0)}}
			})(ctx)
		}
		nodes := func(name string, opts ...builder.ForOption) *builder.Builder {
			opts = append(opts, builder.Where(predicates.Named(node.Name)))
			return builder.ControllerManagedBy(op.Manager).Named(name).For(&corev1.Node{}, opts...)
		}
		BeforeEach(func(ctx SpecContext) {
			node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: Namespace, Labels: labels.Set{"app": "a"}}}
			Do(ctx, Create(node), beat)
		})

		It("wakes for the timestamp, which AnythingChanged alone drops", func(ctx SpecContext) {
			anything := predicates.AnythingChanged()
			Expect(nodes("anything", builder.When(anything)).Complete(Idle)).To(Succeed())
			Expect(nodes("adaptive").Adaptive(time.Hour).Complete(Idle)).To(Succeed())
			timestamp := predicates.PathChanged("status.conditions[*].lastHeartbeatTime")
			run(ctx, op, nodes("named", builder.When(anything, timestamp)), Idle)
			Expect(Step(ctx, op, beat)).To(And(WakeOnly("named", node), WakeOnly("adaptive", node), WakeOnly("anything")))
			Expect(Step(ctx, op, makeNoise(node))).To(WakeOnly("named"))
		})

		It("notices under Adaptive that it has stopped, and that it is back", func(ctx SpecContext) {
			// The API server keeps whole seconds, so the reconciler times each heartbeat from when it first reads it.
			var last metav1.Time
			var expiry time.Time
			run(ctx, op, nodes("monitor").Adaptive(time.Hour),
				reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					c, node := op.Manager.GetClient(), &corev1.Node{}
					if err := c.Get(ctx, request.NamespacedName, node); err != nil {
						return reconcile.Result{}, client.IgnoreNotFound(err)
					}
					if at := node.Status.Conditions[0].LastHeartbeatTime; !at.Equal(&last) {
						last, expiry = at, time.Now().Add(300*time.Millisecond)
					}
					patch, left := client.MergeFrom(node.DeepCopy()), max(time.Until(expiry), 0)
					if left == 0 {
						node.Labels["lost-after"] = fmt.Sprint(last.Unix())
					}
					return reconcile.Result{RequeueAfter: left}, c.Patch(ctx, node, patch)
				}))
			lostAfter := func() string { return Live(ctx, node.DeepCopy()).Labels["lost-after"] }
			for _, count := range []int{20, 1} {
				for range count {
					Do(ctx, beat)
				}
				Eventually(lostAfter).Should(Equal(fmt.Sprint(beats)))
			}
		})
	})

	DescribeTable("for a second cache wakes the referrers", func(ctx SpecContext, opts ...builder.WatchesOption) {
		shared := Must(Env.NewNamespace(ctx))
		op = NewOperator(AlsoCaching(shared), func(o *manager.Options) {
			ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{"app": "ours"})}
			o.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Secret{}: ours}
		})
		second := Must(cluster.New(Env.Config, func(o *cluster.Options) {
			o.Scheme, o.Cache.DefaultNamespaces = op.Manager.GetScheme(), map[string]cache.Config{shared: {}}
		}))
		Expect(op.Manager.Add(second)).To(Succeed())
		referrers := Must(handlers.EnqueueForReferencing(op.Manager, w, handlers.ByPath("spec.ref")))
		secrets := Must(builder.Source(second, &corev1.Secret{}, referrers, opts...))

		unnamed, last := Secret("unnamed"), Secret("last")
		secret.Namespace, unnamed.Namespace, last.Namespace = shared, shared, shared
		for name, ref := range map[string]testapi.Ref{
			"w":          {Kind: "Secret", Namespace: shared, Name: "s"},
			"other-kind": {Kind: "ConfigMap", Namespace: shared, Name: "s"},
			"local":      {Name: "s"},
			"last":       {Namespace: shared, Name: "last"},
		} {
			Do(ctx, Create(Widget(name, testapi.Spec{Ref: &ref})))
		}
		// During does not see a second cache. Its events keep their order, so the last one shows that no other is due.
		var started atomic.Bool
		woken := make(chan string, 100)
		run(ctx, op, widgets(op).WatchesRawSource(secrets),
			onWidget(op, func(_ context.Context, _ client.Client, w *testapi.Widget) error {
				if started.Load() {
					woken <- w.Name
				}
				return nil
			}))
		started.Store(true)
		next := func(acts ...Act) (name string) {
			Do(ctx, acts...)
			Eventually(woken).Should(Receive(&name))
			return name
		}
		Expect(next(Create(secret))).To(Equal("w"))
		Expect(next(Rotate(secret))).To(Equal("w"))
		Expect(next(Delete(secret))).To(Equal("w"))
		Expect(next(Create(unnamed), Create(last))).To(Equal("last"))
	},
		Entry("of a Secret that the first cache hides"),
		Entry("with only its metadata", builder.OnlyMetadata),
	)
})

// These specs follow step 4 of docs/moving.md. The reconciler must act on a Secret's label, which its rule drops.
var _ = Describe("the manual's step to rules", func() {
	var w *testapi.Widget
	var secret *corev1.Secret
	BeforeEach(func(ctx SpecContext) {
		w, secret = Widget("w", testapi.Spec{}), Secret("s")
		Do(ctx, Create(w), Create(secret))
	})
	ruled := func(op *envtest.Operator) *builder.Builder {
		return widgets(op).Adaptive(time.Hour).
			Watches(secret, handlers.EnqueueKey(KeyOf(w)), builder.When(predicates.GenerationChanged()))
	}
	// repair creates a ConfigMap once the Secret is labelled. It ends its first such reconcile with first, if that is set.
	repair := func(op *envtest.Operator, resync time.Duration, first reconcile.Func) reconcile.Func {
		var began atomic.Bool
		return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			c, input := op.Manager.GetClient(), Secret("s")
			if err := c.Get(ctx, KeyOf(input), input); err != nil || len(input.Labels) == 0 {
				return reconcile.Result{RequeueAfter: resync}, err
			}
			if first != nil && !began.Swap(true) {
				return first(ctx, request)
			}
			return reconcile.Result{RequeueAfter: resync}, client.IgnoreAlreadyExists(c.Create(ctx, ConfigMap("repair")))
		}
	}
	ending := func(after time.Duration, err error) reconcile.Func {
		return func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: after}, err
		}
	}

	It("drops only what the stated rule drops, once ObserveOnly is removed", func(ctx SpecContext) {
		op := NewOperator()
		run(ctx, op, ruled(op), repair(op, time.Hour, nil))
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Beat(w))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Relabel(secret, "broken", "true"))).To(envtest.BeQuiet())
	})

	DescribeTable("reports that miss beforehand", func(ctx SpecContext, resync time.Duration, first reconcile.Func) {
		op := NewOperator()
		run(ctx, op, ruled(op).ObserveOnly(), repair(op, resync, first))
		Step(ctx, op, Relabel(secret, "broken", "true"))
		Eventually(func() error { return Env.Client.Get(ctx, KeyOf(ConfigMap("repair")), ConfigMap("")) }).Should(Succeed())
		Step(ctx, op)
		Expect(Log.Lines("would miss a wake")).To(ConsistOf(ContainSubstring("metadata.labels")))
	},
		Entry("if the work comes at once", time.Hour, nil),
		Entry("if it comes after an error", time.Duration(0), ending(0, errors.New("once"))),
		Entry("if it comes after a grace period", time.Duration(0), ending(time.Millisecond, nil)),
		Entry("if it comes after a grace period, beside an hourly requeue", time.Hour, ending(time.Millisecond, nil)),
		Entry("if it comes after an error, beside an hourly requeue", time.Hour, ending(0, errors.New("once"))),
	)

	It("is guarded by an audit only once ObserveOnly is removed", func(ctx SpecContext) {
		Do(ctx, Relabel(secret, "app", "a"))
		audit := func(configure func(*builder.Builder) *builder.Builder) envtest.Report {
			op := NewOperator()
			run(ctx, op, configure(ruled(op)), onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				input, patch := Secret("s"), client.MergeFrom(w.DeepCopy())
				err := c.Get(ctx, KeyOf(input), input)
				w.Status.Value = input.Labels["app"]
				return errors.Join(err, c.Status().Patch(ctx, w, patch))
			}))
			defer func() { Expect(op.Stop()).To(Succeed()) }()
			return Must(op.Audit(ctx, secret))
		}
		Expect(audit((*builder.Builder).ObserveOnly)).To(envtest.MissNothing())
		Expect(audit(func(b *builder.Builder) *builder.Builder { return b })).NotTo(envtest.MissNothing())
	})
})
