package explain_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

func deployment() *appsv1.Deployment { return &appsv1.Deployment{ObjectMeta: Meta("d")} }

// withDeployment gives each Widget a Deployment, which change may alter further.
func withDeployment(change func(*testapi.Widget, *appsv1.Deployment)) widgetFunc {
	return func(ctx context.Context, c client.Client, w *testapi.Widget) error {
		d, labels := deployment(), map[string]string{"app": "d"}
		_, err := controllerutil.CreateOrUpdate(ctx, c, d, func() error {
			if d.Spec.Selector == nil {
				d.Spec.Selector, d.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
				d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "main"}}
			}
			change(w, d)
			return controllerutil.SetControllerReference(w, d, c.Scheme())
		})
		return err
	}
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func scale(replicas int) Act {
	return func(ctx context.Context) error {
		patch := merge(fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
		return Env.Client.Patch(ctx, deployment(), patch, client.FieldOwner("autoscaler"))
	}
}

var _ = Describe("a diagnosis", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	BeforeEach(func() { op, w = NewOperator(), Widget("w", testapi.Spec{}) })

	run := func(ctx context.Context, b *builder.Builder, r reconcile.Func) {
		GinkgoHelper()
		Expect(b.Complete(r)).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w))
	}
	var pokes int
	poke := func(ctx context.Context, times int) {
		GinkgoHelper()
		for range times {
			pokes++
			Step(ctx, op, Annotate(w, "poke", fmt.Sprint(pokes)))
		}
	}
	diagnoses := func() []explain.Diagnosis { return Must(explain.Diagnoses(op.Manager)) }
	expectNone := func() {
		GinkgoHelper()
		Expect(diagnoses()).To(BeEmpty())
	}
	expectOne := func(reason explain.Reason, kind, path, fix string) explain.Diagnosis {
		GinkgoHelper()
		Expect(diagnoses()).To(ConsistOf(And(HaveField("Reason", reason), HaveField("Controller", Namespace),
			HaveField("Request", KeyOf(w)), HaveField("Kind.Kind", kind), HaveField("Path", path))))
		Expect(diagnoses()[0].String()).To(And(
			ContainSubstring(KeyOf(w).String()), ContainSubstring(kind), ContainSubstring(path), ContainSubstring(fix)))
		Expect(Log.Lines(`"diagnosis"`)).To(ConsistOf(ContainSubstring("Warning: ")))
		Expect(scrape()).To(metric("diagnoses", fmt.Sprintf("$,reason=%q", reason), 1))
		return diagnoses()[0]
	}

	Describe("of a loop", func() {
		stamp := func(w *testapi.Widget) { w.Status.Value = time.Now().Format(time.RFC3339Nano) }
		countTo := func(last int64) func(*testapi.Widget) {
			return func(w *testapi.Widget) { w.Status.Heartbeat = min(w.Status.Heartbeat+1, last) }
		}

		It("names a timestamp that each reconcile renews", func(ctx SpecContext) {
			run(ctx, widgets(op), onWidget(op, stamp))
			expectOne(explain.ReasonLoop, "Widget", "status.value", "keep the current time")
		})

		It("is not raised if a rule drops that event", func(ctx SpecContext) {
			run(ctx, widgets(op, noStatus), onWidget(op, stamp))
			poke(ctx, 4)
			expectNone()
		})

		It("is not raised by a poll that renews it", func(ctx SpecContext) {
			run(ctx, widgets(op), func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				_, err := onWidget(op, func(w *testapi.Widget) {
					if explain.Causes(ctx)[0].Event != explain.Update {
						stamp(w)
					}
				})(ctx, request)
				return reconcile.Result{RequeueAfter: time.Minute}, err
			})
			Expect(op.Advance(ctx, 10*time.Minute)).To(envtest.HaveWritten())
			expectNone()
		})

		It("names a counter, also on a watch that postpones nothing", func(ctx SpecContext) {
			run(ctx, widgets(op, builder.Loud()), onWidget(op, countTo(110)))
			expectOne(explain.ReasonLoop, "Widget", "status.heartbeat", "RequeueAfter")
		})

		It("names a counter of failures", func(ctx SpecContext) {
			run(ctx, widgets(op, builder.Loud()), func(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
				_, err := onWidget(op, countTo(110))(ctx, r)
				return reconcile.Result{}, errors.Join(err, errors.New("it has failed again"))
			})
			expectOne(explain.ReasonLoop, "Widget", "status.heartbeat", "RequeueAfter")
		})

		It("is not raised by twenty steps", func(ctx SpecContext) {
			run(ctx, widgets(op), onWidget(op, countTo(20)))
			expectNone()
		})

		It("comes sooner if pacing slows the request down", func(ctx SpecContext) {
			run(ctx, widgets(op).WithPacing(pacing.Policy{Burst: 10, MinInterval: 100 * time.Millisecond}),
				onWidget(op, countTo(18)))
			expectOne(explain.ReasonLoop, "Widget", "status.heartbeat", "RequeueAfter")
		})

		It("is not raised if another writer makes pacing slow it down", func(ctx SpecContext) {
			run(ctx, widgets(op).WithPacing(pacing.Policy{Burst: 2, MinInterval: 100 * time.Millisecond}), Idle)
			poke(ctx, 5)
			Expect(scrape()).NotTo(metric("damped_objects", "$", 0))
			expectNone()
		})
	})

	Describe("of a reordered list", func() {
		setEnv := func(d *appsv1.Deployment, names []string) {
			d.Spec.Template.Spec.Containers[0].Env = nil
			for _, name := range names {
				d.Spec.Template.Spec.Containers[0].Env = append(d.Spec.Template.Spec.Containers[0].Env,
					corev1.EnvVar{Name: name, Value: "hunter2"})
			}
		}
		owning := func() *builder.Builder { return widgets(op).Owns(deployment(), builder.IgnoreOwnWrites()) }

		It("comes with the third write", func(ctx SpecContext) {
			names := []string{"A", "B", "C"}
			run(ctx, owning(), withWidget(op, withDeployment(func(_ *testapi.Widget, d *appsv1.Deployment) {
				slices.Reverse(names)
				d.Annotations = map[string]string{"hash": strings.Join(names, "")}
				setEnv(d, names)
			})))
			poke(ctx, 2)
			expectNone()
			poke(ctx, 1)
			d := expectOne(explain.ReasonReordered, "Deployment", "spec.template.spec.containers[*].env", "Sort the keys")
			Expect(d.String()).To(And(ContainSubstring("restarts the Pods"), Not(ContainSubstring("hunter2"))))
		})

		It("is not raised if the user asks for each order", func(ctx SpecContext) {
			w.Spec.SecretNames = []string{"A", "B"}
			run(ctx, owning(), withWidget(op, withDeployment(func(w *testapi.Widget, d *appsv1.Deployment) {
				setEnv(d, w.Spec.SecretNames)
			})))
			for range 4 {
				Step(ctx, op, Edit(w, func() { slices.Reverse(w.Spec.SecretNames) }))
			}
			expectNone()
		})

		It("is not raised if an element changes too", func(ctx SpecContext) {
			names := []string{"A", "B"}
			run(ctx, owning(), withWidget(op, withDeployment(func(_ *testapi.Widget, d *appsv1.Deployment) {
				names = []string{names[1], names[0] + "X"}
				setEnv(d, names)
			})))
			poke(ctx, 4)
			expectNone()
		})
	})

	Describe("of a fight", func() {
		sized := withDeployment(func(w *testapi.Widget, d *appsv1.Deployment) {
			d.Spec.Replicas = ptr.To(int32(w.Spec.Size))
		})

		It("comes with the third round, and names the other writer", func(ctx SpecContext) {
			run(ctx, widgets(op).Owns(deployment()), withWidget(op, sized))
			Step(ctx, op, Resize(w)) // A change of its own is no round.
			Step(ctx, op, scale(3))
			Step(ctx, op, scale(4))
			expectNone()
			Step(ctx, op, scale(5))
			d := expectOne(explain.ReasonFight, "Deployment", "spec.replicas", "leave the field out")
			Expect(d).To(And(HaveField("Manager", "autoscaler"), HaveField("Count", 3)))
			Expect(d.String()).To(ContainSubstring(`"autoscaler"`))
		})

		It("does not need the other writer's events", func(ctx SpecContext) {
			run(ctx, widgets(op), withWidget(op, sized))
			for range 3 {
				Step(ctx, op, scale(3))
				poke(ctx, 1)
			}
			expectOne(explain.ReasonFight, "Deployment", "spec.replicas", "leave the field out")
		})

		It("is not raised by a user who keeps changing the spec back", func(ctx SpecContext) {
			run(ctx, widgets(op).Owns(deployment()), withWidget(op, sized))
			for range 7 {
				Step(ctx, op, Edit(w, func() { w.Spec.Size = 1 - w.Spec.Size }))
			}
			expectNone()
		})

		It("is not raised by a reconciler that sets a field twice against a stale cache", func(ctx SpecContext) {
			run(ctx, widgets(op, noStatus), withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				return errors.Join(c.Status().Patch(ctx, w, merge(`{"status":{"phase":"Busy"}}`)),
					c.Status().Patch(ctx, w, merge(`{"status":{"phase":"Done"}}`)))
			}))
			Proxy.DelayWatches(30 * time.Millisecond)
			poke(ctx, 5)
			expectNone()
		})

		It("is not raised by an annotation that is a command", func(ctx SpecContext) {
			run(ctx, widgets(op), withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				return c.Patch(ctx, w, merge(`{"metadata":{"annotations":{"restart":null}}}`))
			}))
			for range 4 {
				Step(ctx, op, Annotate(w, "restart", "true"))
			}
			expectNone()
		})

		It("is not raised by an audit's edits", func(ctx SpecContext) {
			run(ctx, widgets(op), onWidget(op, func(w *testapi.Widget) { w.Status.Value = "kept" }))
			for range 2 {
				Expect(op.Audit(ctx, w)).To(HaveField("Diagnoses", BeEmpty()))
			}
		})
	})

	Describe("of a value that is not stored", func() {
		It("names a label that a webhook removes", func(ctx SpecContext) {
			cm := ConfigMap("c")
			Do(ctx, Create(cm), MutateUpdates("configmaps", `[{"op":"add","path":"/metadata/labels","value":{}}]`))
			Eventually(func() (map[string]string, error) {
				err := Relabel(cm, "probe", "1")(ctx)
				return cm.Labels, err
			}).Should(BeEmpty())
			run(ctx, widgets(op).Owns(cm).SkipNoOpWrites(),
				withWidget(op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
					return c.Patch(ctx, ConfigMap("c"), merge(`{"metadata":{"labels":{"team":"web"}}}`))
				}))
			poke(ctx, 1)
			expectNone()
			poke(ctx, 1)
			expectOne(explain.ReasonNotStored, "ConfigMap", "metadata.labels[team]", "webhook")
		})

		It("names a field that the CRD lacks, also beside one that changes", func(ctx SpecContext) {
			loose := func() *unstructured.Unstructured {
				u := &unstructured.Unstructured{}
				u.SetAPIVersion("test.quietwatch.dev/v1")
				u.SetKind("Widget")
				return u
			}
			Expect(builder.ControllerManagedBy(op.Manager).Named(Namespace).For(loose(), noStatus).Complete(
				reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					u := loose()
					if err := op.Manager.GetCache().Get(ctx, request.NamespacedName, u); err != nil {
						return reconcile.Result{}, err
					}
					u.Object["status"] = map[string]any{"newField": "x", "value": u.GetResourceVersion()}
					return reconcile.Result{}, op.Manager.GetClient().Status().Update(ctx, u)
				}))).To(Succeed())
			Start(ctx, op)
			Step(ctx, op, Create(w))
			poke(ctx, 3)
			expectOne(explain.ReasonNotStored, "Widget", "status.newField", "CRD")
		})

		It("is not raised by defaults, or by a field that a built-in kind drops", func(ctx SpecContext) {
			run(ctx, widgets(op), withWidget(op, withDeployment(func(_ *testapi.Widget, d *appsv1.Deployment) {
				d.Spec.Template.Spec = corev1.PodSpec{
					Containers: []corev1.Container{{Name: "main", Image: "main"}}, DeprecatedServiceAccount: "old",
					ServiceAccountName: "new", // The server copies it over the deprecated field.
				}
			})))
			poke(ctx, 4)
			Expect(Live(ctx, deployment()).Spec.Template.Spec.DeprecatedServiceAccount).To(Equal("new"))
			expectNone()
		})

		It("is not raised by a status in an update of the spec", func(ctx SpecContext) {
			run(ctx, widgets(op), withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				w.Status.Value = "later"
				return c.Update(ctx, w)
			}))
			poke(ctx, 4)
			expectNone()
		})
	})

	Describe("of refused writes", func() {
		deleteAbsent := func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return client.IgnoreNotFound(c.Delete(ctx, ConfigMap("absent")))
		}

		It("comes with the tenth reconcile, and an audit prints it", func(ctx SpecContext) {
			run(ctx, widgets(op), withWidget(op, deleteAbsent))
			poke(ctx, 8)
			expectNone()
			poke(ctx, 1)
			expectOne(explain.ReasonRefused, "ConfigMap", "", "Get the object from the cache first")
			Expect(Must(op.Audit(ctx, w)).String()).To(ContainSubstring("Diagnosis Refused: Controller"))
		})

		It("is not raised if they are skipped", func(ctx SpecContext) {
			run(ctx, widgets(op).Owns(&corev1.ConfigMap{}).SkipNoOpWrites(), withWidget(op, deleteAbsent))
			poke(ctx, 11)
			expectNone()
		})

		It("is not raised if they come only now and then", func(ctx SpecContext) {
			var n atomic.Int32
			run(ctx, widgets(op), withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				if n.Add(1)%7 == 0 {
					return nil
				}
				return deleteAbsent(ctx, c, w)
			}))
			poke(ctx, 13)
			expectNone()
		})
	})

	It("of an unwatched kind is raised only where nothing else wakes the request", func(ctx SpecContext) {
		// Each controller looks for the Secret of its name.
		look := func(name string, result reconcile.Result, then func(context.Context, *corev1.Secret) error) reconcile.Func {
			return func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				secret := Secret(name)
				if op.Manager.GetClient().Get(ctx, KeyOf(secret), secret) != nil && then != nil {
					return result, then(ctx, secret)
				}
				return result, nil
			}
		}
		named := func(name string) *builder.Builder { return widgets(op).Named(name) }
		Expect(errors.Join(
			named("polls").Complete(look("polls", reconcile.Result{RequeueAfter: time.Hour}, nil)),
			named("tracks").WatchesReads().Complete(look("tracks", reconcile.Result{}, nil)),
			named("watches").Watches(&corev1.Secret{}, handlers.EnqueueKey(KeyOf(w))).
				Complete(look("watches", reconcile.Result{}, nil)),
			named("creates").Complete(look("creates", reconcile.Result{}, func(ctx context.Context, s *corev1.Secret) error {
				return op.Manager.GetClient().Create(ctx, s)
			})),
			named("woken").Watches(&corev1.ConfigMap{}, handlers.EnqueueKey(KeyOf(w))).
				Complete(look("woken", reconcile.Result{}, nil)),
		)).To(Succeed())
		run(ctx, widgets(op), look("deaf", reconcile.Result{}, nil))
		Step(ctx, op, Create(Secret("polls")), Create(Secret("tracks")), Create(Secret("watches")), Create(Secret("woken")))
		Step(ctx, op, Create(ConfigMap("wakes")))
		Step(ctx, op, Create(Secret("deaf"))) // It comes last, so the others have been judged by then.
		Eventually(diagnoses).ShouldNot(BeEmpty())
		expectOne(explain.ReasonUnwatched, "Secret", "", "Add a watch")
		Expect(strings.Index(get(Must(explain.Handler(op.Manager)), "/"), "Add a watch")).To(BeNumerically(">", 0))
	})
})
