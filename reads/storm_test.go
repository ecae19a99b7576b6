package reads_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/reads"
)

// look reads a Widget's target: by Get, by Select or by List, as the Widget's size says.
func look(ctx context.Context, c client.Client, w *testapi.Widget) (string, error) {
	value := func(cm *corev1.ConfigMap) string { return cm.Data["value"] }
	switch w.Spec.Size % 3 {
	case 0:
		cm := ConfigMap(w.Spec.Value)
		err := c.Get(ctx, KeyOf(cm), cm)
		return value(cm), client.IgnoreNotFound(err)
	case 1:
		found, err := reads.Select(ctx, c, named(w.Spec.Value), &corev1.ConfigMap{}, value)
		return found, client.IgnoreNotFound(err)
	}
	var list corev1.ConfigMapList
	err := c.List(ctx, &list, client.InNamespace(Namespace), client.MatchingLabels{"name": w.Spec.Value})
	if err != nil || len(list.Items) == 0 {
		return "", err
	}
	return value(&list.Items[0]), nil
}

var _ = It("leaves every object right after a storm of edits, with no resync or requeue", func(ctx SpecContext) {
	const referrers, targets, edits, seed = 200, 50, 5000, 1
	random := rand.New(rand.NewPCG(seed, seed))
	target := func() string { return fmt.Sprint("target-", random.IntN(targets)) }
	Do(ctx, Delete(w))
	for i := range referrers {
		Do(ctx, Create(Widget(fmt.Sprint("w", i), testapi.Spec{Value: target(), Size: int64(i)})))
	}

	// The result is kept outside the cluster, so that no write of it can cause a lucky second look.
	var results sync.Map
	op := NewOperator()
	Expect(builder.ControllerManagedBy(op.Manager).For(w).WatchesReads().
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(reconciler(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			value, err := look(ctx, c, w)
			results.Store(w.Name, value)
			return err
		}))).To(Succeed())
	Start(ctx, op)

	patch := func(obj client.Object, body string) error {
		return client.IgnoreNotFound(Env.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(body))))
	}
	runs := Must(op.During(ctx, func() error {
		var group errgroup.Group
		group.SetLimit(8)
		for i := range edits {
			cm, dice := ConfigMap(target()), random.IntN(10)
			cm.Labels, cm.Data = map[string]string{"name": cm.Name}, map[string]string{"value": fmt.Sprint(i)}
			referrer := Widget(fmt.Sprint("w", random.IntN(referrers)), testapi.Spec{})
			group.Go(func() error {
				switch {
				case dice < 3:
					return patch(referrer, fmt.Sprintf(`{"spec":{"value":%q,"size":%d}}`, cm.Name, i))
				case dice < 7:
					return patch(cm, fmt.Sprintf(`{"data":{"value":"%d"}}`, i))
				case dice < 9:
					return client.IgnoreAlreadyExists(Env.Client.Create(ctx, cm))
				}
				return client.IgnoreNotFound(Env.Client.Delete(ctx, cm))
			})
		}
		return group.Wait()
	}))
	Expect(runs).NotTo(envtest.HaveRequeued())
	Expect(runs.Reconciles).To(HaveEach(HaveField("Err", BeNil())))

	var all testapi.WidgetList
	Expect(Env.Client.List(ctx, &all, client.InNamespace(Namespace))).To(Succeed())
	Expect(all.Items).To(HaveLen(referrers))
	for _, w := range all.Items {
		got, _ := results.Load(w.Name)
		Expect(got).To(Equal(Must(look(ctx, Env.Client, &w))), "%s, seed %d", w.Name, seed)
	}
})
