package builder_test

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

// writesCounted returns quietwatch_writes_total of the controller "widget", by result.
func writesCounted() map[string]float64 {
	counts := map[string]float64{}
	for _, family := range Must(ctrlmetrics.Registry.Gather()) {
		for _, m := range family.GetMetric() {
			if family.GetName() == "quietwatch_writes_total" && m.GetLabel()[0].GetValue() == "widget" {
				counts[m.GetLabel()[2].GetValue()] += m.GetCounter().GetValue()
			}
		}
	}
	return counts
}

var _ = Describe("a reconcile that skips writes", func() {
	var op *envtest.Operator
	var c client.Client
	var w *testapi.Widget
	var script atomic.Pointer[[]Act]
	var poke func(client.Object)
	var ran chan []error
	var mu sync.Mutex
	var sent []string

	BeforeEach(func(ctx SpecContext) {
		script.Store(nil)
		op, w, ran = NewOperator(), Widget("w", testapi.Spec{}), make(chan []error, 100)
		c = op.Manager.GetClient()
		Do(ctx, Create(w), Create(ConfigMap("a")), Create(ConfigMap("b")), Create(Secret("data")))
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if mu.Lock(); r.Method != http.MethodGet {
				sent = append(sent, r.Method+" "+path.Base(r.URL.Path))
			}
			mu.Unlock()
			next.ServeHTTP(rw, r)
		})
		// The children have no owner, so only a skip can wake the request for one.
		b := widgets(op, noStatus).Owns(&corev1.ConfigMap{}, builder.When(predicates.LifecycleOnly())).SkipNoOpWrites()
		poke = pokeable(b)
		run(ctx, op, b, reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			if acts := script.Swap(nil); acts != nil {
				var errs []error
				for _, act := range *acts {
					errs = append(errs, act(ctx))
				}
				ran <- errs
			}
			return reconcile.Result{}, nil
		}))
	})
	// once makes the calls in one reconcile, and returns the writes that it sent.
	once := func(acts ...Act) (writes []string, errs []error) {
		script.Store(&acts)
		poke(w)
		errs = <-ran
		mu.Lock()
		defer mu.Unlock()
		writes, sent = sent, nil
		return writes, errs
	}
	sends := func(ctx context.Context, acts ...Act) []string {
		GinkgoHelper()
		writes, errs := once(acts...)
		Expect(errors.Join(errs...)).To(Succeed())
		Step(ctx, op)
		return writes
	}
	update := func(name string) Act {
		return func(ctx context.Context) error {
			cached := ConfigMap(name)
			return cmp.Or(c.Get(ctx, KeyOf(cached), cached), c.Update(ctx, cached))
		}
	}
	apply := func(ctx context.Context) error {
		return c.Apply(ctx, corev1ac.ConfigMap("b", Namespace).WithData(map[string]string{"k": "v"}), client.FieldOwner("a"))
	}
	setPhase := func(phase string) Act {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"`+phase+`"}}`))
		return func(ctx context.Context) error { return c.Status().Patch(ctx, w.DeepCopy(), patch) }
	}
	deleteData := func(ctx context.Context) error { return c.Delete(ctx, Secret("data")) }
	createA := func(ctx context.Context) error { return c.Create(ctx, ConfigMap("a")) }
	deleteGone := func(ctx context.Context) error { return c.Delete(ctx, ConfigMap("gone")) }

	It("sends them in order before a write that changes something, and counts each once", func(ctx SpecContext) {
		sends(ctx, apply)
		sends(ctx, apply, update("a"))
		before := writesCounted()
		Expect(sends(ctx, apply, update("a"), deleteData)).To(Equal([]string{"PATCH b", "PUT a", "DELETE data"}))
		Expect(sends(ctx, apply, update("a"))).To(BeEmpty())
		before["unchanged"], before["changed"] = before["unchanged"]+2, before["changed"]+1
		before["skipped"] += 2
		Expect(writesCounted()).To(Equal(before))
	})

	It("sends no further write after one of them has failed, and runs again", func(ctx SpecContext) {
		sends(ctx, update("a"))
		Expect(len(Step(ctx, op, func(ctx context.Context) error {
			defer Proxy.HoldWatches()()
			Do(ctx, Relabel(ConfigMap("a"), "keep", "yes"))
			writes, errs := once(update("a"), deleteData, setPhase("Done"))
			conflict := MatchError(apierrors.IsConflict, "IsConflict")
			Expect(errs).To(HaveExactElements(BeNil(), conflict, conflict))
			Expect(writes).To(Equal([]string{"PUT a"}))
			return nil
		}).Reconciles)).To(BeNumerically(">", 1))
	})

	It("does not pass on a NotFound as if it were about a later write's object", func(ctx SpecContext) {
		// Older servers answer an update of a deleted object with a conflict.
		patch := func(ctx context.Context) error {
			return c.Patch(ctx, ConfigMap("a"), client.RawPatch(types.MergePatchType, []byte(`{"data":null}`)))
		}
		sends(ctx, patch)
		defer Proxy.HoldWatches()()
		Do(ctx, Delete(ConfigMap("a")))
		_, errs := once(patch, deleteData)
		Expect(errs[0]).To(Succeed(), "it is skipped")
		Expect(client.IgnoreNotFound(errs[1])).To(MatchError(ContainSubstring(`"a" not found`)))
	})

	It("does not send them for an Event, or for a call that changed nothing the last time", func(ctx SpecContext) {
		unwatched := func(ctx context.Context) error { return c.Update(ctx, Secret("data")) }
		event := func(ctx context.Context) error {
			return c.Create(ctx, &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, GenerateName: "e-"},
				InvolvedObject: corev1.ObjectReference{Namespace: Namespace}})
		}
		for range 2 {
			sends(ctx, update("a"), unwatched)
		}
		Expect(sends(ctx, update("a"), unwatched, event)).To(Equal([]string{"PUT data", "POST events"}))
	})

	It("sends only those that are not routine before a write of its own status", func(ctx SpecContext) {
		sends(ctx, update("b"))
		sends(ctx, update("a"))
		Expect(sends(ctx, update("a"), update("b"), setPhase("Up"))).To(Equal([]string{"PUT b", "PATCH status"}))
	})

	It("gets the server's refusals of a create and a delete, which count as refused", func(ctx SpecContext) {
		before := writesCounted()
		first, refusals := once(createA, deleteGone)
		Expect(first).To(ContainElements("POST configmaps", "DELETE gone"))
		Expect(writesCounted()["refused"]).To(Equal(before["refused"] + float64(len(first))))
		Expect(refusals).To(HaveExactElements(
			MatchError(apierrors.IsAlreadyExists, "IsAlreadyExists"), MatchError(apierrors.IsNotFound, "IsNotFound")))
		writes, errs := once(createA, deleteGone)
		Expect(writes).To(BeEmpty())
		Expect(errs).To(Equal(refusals))

		Expect(Step(ctx, op, Relabel(ConfigMap("a"), "a", "b"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Delete(ConfigMap("a")))).To(RunTimes(1))
		Expect(Step(ctx, op, Create(ConfigMap("gone")))).To(RunTimes(1))
		Expect(sends(ctx, createA, deleteGone)).To(Equal([]string{"POST configmaps", "DELETE gone"}))
	})

	It("counts a delete of a terminating Pod as a change only if it shortens the grace period", func(ctx SpecContext) {
		Expect(c.List(ctx, &corev1.PodList{})).To(Succeed())
		Step(ctx, op, Create(scheduledPod()), Delete(scheduledPod()))
		before := writesCounted()
		sends(ctx, func(ctx context.Context) error { return c.Delete(ctx, scheduledPod()) })
		before["unchanged"]++
		Expect(writesCounted()).To(Equal(before))
		sends(ctx, func(ctx context.Context) error { return c.Delete(ctx, scheduledPod(), client.GracePeriodSeconds(0)) })
		before["changed"]++
		Expect(writesCounted()).To(Equal(before))
	})

	It("skips while a write to the same name in another namespace is in flight", func(ctx SpecContext) {
		sends(ctx, update("a"))
		arrived, release, finished := make(chan struct{}), make(chan struct{}), make(chan error)
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodDelete {
				close(arrived)
				<-release
			}
			next.ServeHTTP(rw, r)
		})
		namesake := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
		go func() { finished <- client.IgnoreNotFound(c.Delete(ctx, namesake)) }()
		<-arrived
		before := writesCounted()["skipped"]
		once(update("a"))
		close(release)
		Expect(<-finished).To(Succeed())
		Step(ctx, op)
		Expect(writesCounted()["skipped"]).To(Equal(before + 1))
	})

	It("is not woken by a conflict between field managers", func(ctx SpecContext) {
		Do(ctx, Edit(w, func() { w.Spec.Value = "the user's" }))
		Step(ctx, op)
		body := []byte(`{"apiVersion":"` + testapi.GroupVersion.String() + `","kind":"Widget","spec":{"value":"ours"}}`)
		Expect(Step(ctx, op, func(context.Context) error {
			_, errs := once(func(ctx context.Context) error {
				return c.Patch(ctx, w.DeepCopy(), client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("a"))
			}, setPhase("Blocked"))
			Expect(errs).To(HaveExactElements(MatchError(apierrors.IsConflict, "IsConflict"), BeNil()))
			return nil
		})).To(RunTimes(1))
	})

	It("sends none of ten updates, a create and a delete while it is at rest", func(ctx SpecContext) {
		acts := []Act{createA, deleteGone}
		for _, name := range "0123456789" {
			Step(ctx, op, Create(ConfigMap(string(name))))
			acts = append(acts, update(string(name)))
		}
		once(acts...)
		for range 5 {
			writes, _ := once(acts...)
			Expect(writes).To(BeEmpty())
		}
	})
})
