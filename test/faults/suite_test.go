// Package faults_test runs the whole library through what goes wrong in a cluster, while edits go on.
package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
	"github.com/quietwatch/quietwatch/reads"
)

const referrers, targets = 30, 10

var apiServer *upstream.APIServer

func TestFaults(t *testing.T) {
	certs := t.TempDir() // Or a restart makes a certificate that no client trusts.
	RunSuite(t, "faults", func(plane *upstream.Environment) {
		apiServer = plane.ControlPlane.GetAPIServer()
		apiServer.CertDir = certs
	})
}

// world is Widgets that name ConfigMaps, and what the controllers last saw for each. That is kept outside the
// cluster, so that no write of it can cause a lucky second look.
type world struct {
	seen  sync.Map // controller/widget to the value
	edits atomic.Int64
}

func widget(i int) *testapi.Widget {
	w := Widget(fmt.Sprint("w", i), testapi.Spec{Value: fmt.Sprint("target-", i%targets)})
	w.Labels = map[string]string{"shard": fmt.Sprint(i % 2)}
	return w
}

func newWorld(ctx context.Context) *world {
	for i := range referrers {
		Do(ctx, Create(widget(i)))
	}
	return &world{}
}

func look(ctx context.Context, c client.Reader, w *testapi.Widget) (string, error) {
	key := client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.Value}
	value, err := reads.Select(ctx, c, key, &corev1.ConfigMap{}, func(cm *corev1.ConfigMap) string { return cm.Data["v"] })
	return string(w.UID) + value, client.IgnoreNotFound(err)
}

// run sets up one controller that declares its reference, and one that tracks its reads.
func (world *world) run(op *envtest.Operator) *envtest.Operator {
	// A relist repeats the objects that did not change. That would cover for a lost event.
	noResync := builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})
	for name, watch := range map[string]func(*builder.Builder) *builder.Builder{
		"declared": func(b *builder.Builder) *builder.Builder {
			return b.WatchesReferenced(&corev1.ConfigMap{}, handlers.ByPath("spec.value"),
				builder.When(predicates.AnythingChanged()), noResync)
		},
		"tracked": func(b *builder.Builder) *builder.Builder { return b.WatchesReads() },
	} {
		c := op.Manager.GetClient()
		Expect(watch(builder.ControllerManagedBy(op.Manager).Named(name).
			For(&testapi.Widget{}, builder.When(predicates.GenerationChanged()), noResync)).
			Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				var w testapi.Widget
				if err := c.Get(ctx, request.NamespacedName, &w); err != nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				value, err := look(ctx, c, &w)
				world.seen.Store(name+"/"+w.Name, value)
				return reconcile.Result{}, err
			}))).To(Succeed())
	}
	return op
}

// churn edits without a pause until it is stopped. Many edits fail, as the object is absent or the server is down.
func (world *world) churn(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var editor sync.WaitGroup
	editor.Go(func() {
		random := rand.New(rand.NewPCG(7, 7))
		for n := 0; ctx.Err() == nil; n++ {
			if world.edit(context.WithoutCancel(ctx), random, n) == nil {
				world.edits.Add(1)
			} else {
				time.Sleep(time.Millisecond)
			}
		}
	})
	stop = func() {
		cancel()
		editor.Wait()
	}
	DeferCleanup(stop)
	return stop
}

func (world *world) edit(ctx context.Context, random *rand.Rand, n int) error {
	w, cm := widget(random.IntN(referrers)), ConfigMap(fmt.Sprint("target-", random.IntN(targets)))
	cm.Data = map[string]string{"v": fmt.Sprint(n)}
	patch := func(obj client.Object, format string, arg any) error {
		return Env.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, arg)))
	}
	switch random.IntN(8) {
	case 0:
		return patch(w, `{"spec":{"value":%q}}`, cm.Name)
	case 1:
		return patch(w, `{"metadata":{"labels":{"shard":"%d"}}}`, n%2)
	case 2: // The same name and generation, and another UID.
		_ = Env.Client.Delete(ctx, w)
		return Env.Client.Create(ctx, w)
	case 3:
		return Env.Client.Delete(ctx, cm)
	case 4, 5:
		_ = Env.Client.Delete(ctx, cm)
		return Env.Client.Create(ctx, cm)
	}
	return patch(cm, `{"data":{"v":"%d"}}`, n)
}

// await lets some more edits happen.
func (world *world) await(more int64) {
	GinkgoHelper()
	Eventually(world.edits.Load).Should(BeNumerically(">", world.edits.Load()+more))
}

func (world *world) expectRight(ctx context.Context, ops ...*envtest.Operator) {
	GinkgoHelper()
	for _, op := range ops {
		Step(ctx, op)
	}
	var all testapi.WidgetList
	Expect(Env.Client.List(ctx, &all, client.InNamespace(Namespace))).To(Succeed())
	Expect(len(all.Items)).To(BeNumerically(">", referrers/2))
	for _, w := range all.Items {
		for _, controller := range []string{"declared", "tracked"} {
			got, _ := world.seen.Load(controller + "/" + w.Name)
			Expect(got).To(Equal(Must(look(ctx, Env.Client, &w))), "%s for %s", controller, w.Name)
		}
	}
}
