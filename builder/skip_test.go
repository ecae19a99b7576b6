package builder_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("SkipNoOpWrites", func() {
	var op *envtest.Operator
	var c client.Client
	var w *testapi.Widget
	var child *corev1.Service
	var script atomic.Pointer[Act]
	var poke func(client.Object)
	var ran chan error

	start := func(ctx context.Context, watch func(*builder.Builder), configure ...func(*manager.Options)) {
		op, ran = NewOperator(configure...), make(chan error, 100)
		c = op.Manager.GetClient()
		b := widgets(op, noStatus).SkipNoOpWrites()
		watch(b)
		poke = pokeable(b)
		run(ctx, op, b, reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			if act := script.Load(); act != nil {
				err := errors.New("an expectation in the reconciler failed")
				defer func() { ran <- err }()
				defer GinkgoRecover()
				err = (*act)(ctx)
			}
			return reconcile.Result{}, nil
		}))
	}
	// The rule hears of no edit, so only a skip can wake the request for one.
	owning := func(b *builder.Builder) { b.Owns(&corev1.Service{}, builder.When(predicates.LifecycleOnly())) }
	BeforeEach(func(ctx SpecContext) {
		script.Store(nil)
		w, child = Widget("w", testapi.Spec{}), &corev1.Service{ObjectMeta: Meta("child")}
		child.Spec.Ports, child.Spec.ClusterIP = []corev1.ServicePort{{Port: 80}}, corev1.ClusterIPNone
		child.Labels = map[string]string{"size": "small"}
		Do(ctx, Create(w), Create(child))
	})

	var writes atomic.Int32
	BeforeEach(func() {
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodGet {
				writes.Add(1)
			}
			next.ServeHTTP(rw, r)
		})
	})
	// once runs the act in one reconcile, and returns how many writes that sent.
	once := func(act Act) (sent int32, err error) {
		before := writes.Load()
		script.Store(&act)
		poke(w)
		err = <-ran
		script.Store(nil)
		return writes.Load() - before, err
	}
	// settle repeats the act until it has had its effect and its proof.
	settle := func(ctx context.Context, act Act) {
		GinkgoHelper()
		for range 2 {
			Must(once(act))
			Step(ctx, op)
		}
	}
	cached := func(ctx context.Context) *corev1.Service {
		obj := &corev1.Service{}
		Expect(c.Get(ctx, KeyOf(child), obj)).To(Succeed())
		return obj
	}
	patch := func(kind types.PatchType, body string, opts ...client.PatchOption) Act {
		return func(ctx context.Context) error {
			return c.Patch(ctx, &corev1.Service{ObjectMeta: Meta("child")}, client.RawPatch(kind, []byte(body)), opts...)
		}
	}
	setSize := func(size string, opts ...client.PatchOption) Act {
		return patch(types.MergePatchType, fmt.Sprintf(`{"metadata":{"labels":{"size":%q}}}`, size), opts...)
	}
	update := func(ctx context.Context) error { return c.Update(ctx, cached(ctx)) }
	service := corev1.SchemeGroupVersion.WithKind("Service")

	// Each write returns what its caller holds afterwards.
	type write = func(context.Context) (any, error)
	DescribeTable("sends no further write, and gives the same reply", func(ctx SpecContext, write write) {
		start(ctx, owning)
		var reply map[string]any
		act := func(ctx context.Context) error {
			held, err := write(ctx)
			reply = nil
			return cmp.Or(err, json.Unmarshal(Must(json.Marshal(held)), &reply))
		}
		Expect(once(act)).To(BeEquivalentTo(1))
		Step(ctx, op)
		Expect(once(act)).To(BeNumerically("<=", 1))
		sent := reply
		for range 2 {
			Expect(once(act)).To(BeZero())
			Expect(reply).To(Equal(sent))
		}
	},
		Entry("for CreateOrUpdate against the server's defaults", func(ctx context.Context) (any, error) {
			obj := &corev1.Service{ObjectMeta: Meta("child")}
			_, err := controllerutil.CreateOrUpdate(ctx, c, obj, func() error {
				obj.Spec.Ports = []corev1.ServicePort{{Port: 80}}
				return nil
			})
			Expect(obj.Spec.Ports[0].Protocol).To(Equal(corev1.ProtocolTCP))
			return obj, err
		}),
		Entry("for an empty merge patch", func(ctx context.Context) (any, error) {
			obj := cached(ctx)
			return obj, c.Patch(ctx, obj, client.MergeFrom(obj.DeepCopy()))
		}),
		Entry("for an unconditional status update", func(ctx context.Context) (any, error) {
			own := &testapi.Widget{}
			Expect(c.Get(ctx, KeyOf(w), own)).To(Succeed())
			own.Status.Phase = "Up"
			return own, c.Status().Update(ctx, own)
		}),
		Entry("for an unstructured patch", func(ctx context.Context) (any, error) {
			obj := Unstructured(service, "child")
			err := c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`)))
			Expect(err).NotTo(HaveOccurred())
			Expect(obj.Object).To(HaveKeyWithValue("spec", HaveKey("ports")))
			return obj, err
		}),
		Entry("for a typed apply", func(ctx context.Context) (any, error) {
			ac := corev1ac.Service("child", Namespace).WithLabels(map[string]string{"a": "b"})
			return ac, c.Apply(ctx, ac, client.FieldOwner("test"))
		}),
		Entry("for an unstructured apply", func(ctx context.Context) (any, error) {
			obj := Unstructured(service, "child")
			obj.SetLabels(map[string]string{"a": "b"})
			err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test"))
			Expect(obj.Object).To(HaveKeyWithValue("spec", HaveKey("ports")))
			return obj, err
		}),
	)

	It("skips a write that a mutating webhook undoes", func(ctx SpecContext) {
		Do(ctx, MutateUpdates("services", `[{"op":"add","path":"/metadata/labels/size","value":"small"}]`))
		Eventually(func() (map[string]string, error) {
			err := Relabel(child, "size", "large")(ctx)
			return child.Labels, err
		}).Should(HaveKeyWithValue("size", "small"))
		start(ctx, owning)
		settle(ctx, setSize("large"))
		Expect(once(setSize("large"))).To(BeZero())
	})

	It("gives each caller a copy of its own", func(ctx SpecContext) {
		start(ctx, owning)
		settle(ctx, update)
		Expect(once(func(ctx context.Context) error {
			obj := cached(ctx)
			defer func() { obj.Labels["size"] = "changed by the caller" }()
			return c.Update(ctx, obj)
		})).To(BeZero())
		Expect(cached(ctx).Labels).To(HaveKeyWithValue("size", "small"))
	})

	It("skips for a tracked kind, and behind a transform that strips only managedFields", func(ctx SpecContext) {
		start(ctx, func(b *builder.Builder) { b.WatchesReads() },
			func(opts *manager.Options) { opts.Cache.DefaultTransform = cache.TransformStripManagedFields() })
		settle(ctx, update)
		Expect(once(update)).To(BeZero())
	})

	It("keeps a proof through other writes that change nothing", func(ctx SpecContext) {
		start(ctx, owning)
		settle(ctx, setSize("small"))
		Do(ctx, update)
		Expect(once(update)).To(BeEquivalentTo(1))
		Expect(once(setSize("small"))).To(BeZero())
	})

	DescribeTable("always sends", func(ctx SpecContext, act Act) {
		start(ctx, owning)
		settle(ctx, act)
		Expect(once(act)).To(BeEquivalentTo(1))
	},
		Entry("a dry run", setSize("small", client.DryRunAll)),
		Entry("a JSON test", patch(types.JSONPatchType, `[{"op":"test","path":"/metadata/name","value":"child"}]`)),
		Entry("a patch with an optimistic lock", Act(func(ctx context.Context) error {
			obj := cached(ctx)
			return c.Patch(ctx, obj, client.MergeFromWithOptions(obj.DeepCopy(), client.MergeFromWithOptimisticLock{}))
		})),
		Entry("a write to a kind that is not watched", Act(func(ctx context.Context) error {
			return c.Apply(ctx, corev1ac.ConfigMap("other", Namespace), client.FieldOwner("test"))
		})),
	)

	DescribeTable("sends every write", func(ctx SpecContext, watch func(*builder.Builder), o ...func(*manager.Options)) {
		start(ctx, watch, o...)
		settle(ctx, setSize("small"))
		Expect(once(setSize("small"))).To(BeEquivalentTo(1))
	},
		Entry("if only metadata is watched", func(b *builder.Builder) { b.Owns(&corev1.Service{}, builder.OnlyMetadata) }),
		Entry("if a transform strips data", owning, func(opts *manager.Options) {
			opts.Cache.DefaultTransform = func(in any) (any, error) {
				if obj, ok := in.(*corev1.Service); ok {
					obj.Spec.Ports = nil
				}
				return in, nil
			}
		}),
	)

	Describe("with a proof", func() {
		BeforeEach(func(ctx SpecContext) {
			start(ctx, owning)
			settle(ctx, setSize("small"))
		})

		It("sends a changed body or option", func() {
			Expect(once(setSize("small", client.FieldOwner("another")))).To(BeEquivalentTo(1))
			Expect(once(setSize("small"))).To(BeZero())
			Expect(once(setSize("large"))).To(BeEquivalentTo(1))
		})

		DescribeTable("sends a write after a change that the cache holds", func(ctx SpecContext, acts func() []Act) {
			Step(ctx, op, acts()...)
			Expect(once(setSize("small"))).To(BeEquivalentTo(1))
		},
			Entry("by someone else", func() []Act { return []Act{Annotate(child, "a", "b")} }),
			Entry("that deleted and recreated it", func() []Act {
				again := child.DeepCopy()
				again.ResourceVersion, again.UID = "", ""
				return []Act{Delete(child), Create(again)}
			}),
		)

		It("sends a change and its undoing behind a slow watch, from any context", func(ctx SpecContext) {
			defer Proxy.HoldWatches()()
			Do(ctx, setSize("large"))
			Expect(once(setSize("small"))).To(BeEquivalentTo(1))
			Expect(Live(ctx, child).Labels).To(HaveKeyWithValue("size", "small"))
		})

		It("sends a write while another is in flight", func(ctx SpecContext) {
			arrived, release, finished := make(chan struct{}), make(chan struct{}), make(chan error)
			Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.URL.Query().Get("fieldManager") == "slow" {
					close(arrived)
					<-release
				} else if r.Method != http.MethodGet {
					writes.Add(1)
				}
				next.ServeHTTP(rw, r)
			})
			go func() { finished <- setSize("large", client.FieldOwner("slow"))(ctx) }()
			<-arrived
			sent, err := once(setSize("small"))
			close(release)
			Expect([]any{sent, err, <-finished}).To(Equal([]any{int32(1), nil, nil}))
		})

		It("lets an update from an old version conflict", func(ctx SpecContext) {
			old := cached(ctx)
			fromOld := func(ctx context.Context) error { return c.Update(ctx, old.DeepCopy()) }
			settle(ctx, fromOld)
			Expect(once(fromOld)).To(BeZero())
			Step(ctx, op, Annotate(child, "a", "b"))
			_, err := once(fromOld)
			Expect(err).To(MatchError(apierrors.IsConflict, "IsConflict"))
		})

		It("repairs a child whose edit the watch had not brought when the repair was skipped", func(ctx SpecContext) {
			repair := setSize("small")
			Step(ctx, op, func(ctx context.Context) error {
				defer Proxy.HoldWatches()()
				Do(ctx, Relabel(child, "size", "large"))
				Expect(once(repair)).To(BeZero())
				script.Store(&repair)
				return nil
			})
			Expect(Live(ctx, child).Labels).To(HaveKeyWithValue("size", "small"))
		})
	})
})

var _ = Describe("an unstructured write to a typed watch", func() {
	It("is sent if the cached Go type lacks an empty value that the reply has", func(ctx SpecContext) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"secretNames":[]}}`))
		op, w := NewOperator(), Widget("w", testapi.Spec{Size: 1})
		c, replies := op.Manager.GetClient(), make(chan map[string]any, 100)
		kind := Must(apiutil.GVKForObject(w, c.Scheme()))
		Do(ctx, Create(w), func(ctx context.Context) error { return c.Patch(ctx, w, patch) })
		run(ctx, op, widgets(op, noStatus).SkipNoOpWrites(), reconcile.Func(
			func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				for range 2 {
					obj := Unstructured(kind, "w")
					if err := c.Patch(ctx, obj, patch); err != nil {
						return reconcile.Result{}, err
					}
					delete(obj.Object, "metadata")
					replies <- obj.Object
				}
				return reconcile.Result{}, nil
			}))
		Expect([]map[string]any{<-replies, <-replies}).To(HaveEach(HaveKeyWithValue("spec", HaveKey("secretNames"))))
	})
})
