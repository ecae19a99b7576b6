package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/pacing"
)

var noDeletes = predicate.Funcs{DeleteFunc: func(event.DeleteEvent) bool { return false }}

func smallSecret(name string, version int) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: fmt.Sprint(version)},
	}
}

func TestADeletedObjectLeavesNoDependencies(t *testing.T) {
	mine := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetLabels()["side"] != "right" })
	for name, filter := range map[string]predicate.Predicate{
		"if the controller hears of the delete": predicate.Funcs{},
		"if a predicate drops deletes":          noDeletes,
		"if it had gone to another controller":  mine,
	} {
		t.Run(name, func(t *testing.T) {
			var reader client.Reader
			tracked := func(b *builder.Builder) *builder.Builder { return b.WatchesReads().WithEventFilter(filter) }
			inBubble(t, tracked, func(ctx context.Context, _ int, _ func()) (reconcile.Result, error) {
				var all testapi.WidgetList // The rig does not name the request, and there is one Widget at most.
				if err := reader.List(context.Background(), &all); err != nil || len(all.Items) == 0 {
					return done, err
				}
				_ = reader.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "s"}, &corev1.Secret{})
				return done, nil
			}, func(b *bubble) {
				reader = b.GetClient()
				_, err := b.GetCache().GetInformer(context.Background(), &corev1.Secret{})
				b.Expect(err).NotTo(HaveOccurred())
				for i := range 100 {
					b.create(fmt.Sprint("w", i))
					time.Sleep(second)
					w := widget(fmt.Sprint("w", i))
					w.ResourceVersion, w.Labels = "2", map[string]string{"side": "right"}
					b.Send(watch.Modified, w)
					synctest.Wait()
					b.Send(watch.Deleted, w.DeepCopy())
					synctest.Wait()
				}
				time.Sleep(24 * time.Hour)
				b.mu.Lock()
				clear(b.runs)
				b.mu.Unlock()
				b.Send(watch.Added, smallSecret("s", 2))
				time.Sleep(time.Hour)
				b.mu.Lock()
				defer b.mu.Unlock()
				b.Expect(len(b.runs)).To(BeZero(), "the requests of deleted objects that still depended on the Secret")
			})
		})
	}
}

func TestFailedLookupsOfDeletedObjectsAreBounded(t *testing.T) {
	for name, filter := range map[string]predicate.Predicate{
		"if the handler hears of the deletes": predicate.Funcs{},
		"if a predicate drops deletes":        noDeletes,
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			mapped := func(b *builder.Builder) *builder.Builder {
				return b.Watches(&corev1.Secret{}, handlers.EnqueueMapped(
					func(context.Context, client.Object) ([]reconcile.Request, error) {
						calls.Add(1)
						return nil, errors.New("broken")
					}), builder.WithPredicates(filter))
			}
			inBubble(t, mapped, writing(0, done, nil), func(b *bubble) {
				for i := range 3000 {
					b.Send(watch.Added, smallSecret(fmt.Sprint("s", i), 2))
					b.Send(watch.Deleted, smallSecret(fmt.Sprint("s", i), 3))
				}
				time.Sleep(time.Minute)
				calls.Store(0)
				time.Sleep(30 * second) // Each event that is kept is tried once in this time.
				b.Expect(calls.Load()).To(BeNumerically("<=", 1024))
			})
		})
	}
}

func TestAWaitingRequestKeepsNothingOfRemovedInformers(t *testing.T) {
	const runs = 1500
	for name, result := range map[string]error{"succeeding": nil, "waiting": pacing.Waiting("not yet")} {
		t.Run(name, func(t *testing.T) {
			var p poker
			var rig *bubble
			inBubble(t, neverPolling(t, &p), func(ctx context.Context, _ int, _ func()) (reconcile.Result, error) {
				_ = rig.GetClient().Get(ctx, client.ObjectKey{Namespace: "shop", Name: "s"}, &corev1.Secret{})
				rig.Expect(rig.GetCache().RemoveInformer(ctx, &corev1.Secret{})).To(Succeed())
				return done, result
			}, func(b *bubble) {
				rig = b
				heapAfter := func(runs int) float64 {
					for range runs {
						p.poke("a", 0)
						time.Sleep(second)
					}
					return testcache.Heap()
				}
				before := heapAfter(300)
				b.Expect((heapAfter(runs)-before)/runs).To(BeNumerically("<", 200), "bytes that each run leaves")
			})
		})
	}
}
