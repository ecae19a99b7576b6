package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// The second reconcile runs without the first one's write, and then makes writes of its own.
func TestALateEventWakesAlthoughManyWritesFollowedIt(t *testing.T) {
	for _, later := range []int{7, 8} {
		t.Run(fmt.Sprint(later, " later writes"), func(t *testing.T) {
			script{reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
				for i := range map[int]int{0: 1, 1: later}[n] {
					_ = c.Patch(ctx, beating(n+i+1), client.Merge)
				}
			}}.play(t, func(b *bubble, p *poker) {
				b.create("a")
				p.poke("a", 0)
				time.Sleep(121 * second)
				for i := range 1 + later {
					b.show(watch.Modified, beating(i+1), i+2)
				}
				b.expect("a", 0, 120, 121)
			})
		})
	}
}

// The second reconcile still sees the Secret alive. A finalizer holds it, so another delete succeeds too.
func TestTheLateEventOfADeleteWakesAlthoughTheDeleteWasRepeated(t *testing.T) {
	for _, deletes := range []int{1, 2} {
		t.Run(fmt.Sprint(deletes, " deletes"), func(t *testing.T) {
			held := plainSecret("first", "1")
			held.Finalizers = []string{"a.example/a"}
			script{
				chain: owningSecrets, objects: []client.Object{held.DeepCopy()},
				reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
					if n < deletes {
						_ = c.Delete(ctx, plainSecret("first", "1"))
					}
				},
			}.play(t, func(b *bubble, p *poker) {
				b.create("a")
				p.poke("a", 0)
				time.Sleep(121 * second)
				held.DeletionTimestamp = ptr.To(metav1.Now())
				b.show(watch.Modified, held, 2)
				b.expect("a", 0, 120, 121)
			})
		})
	}
}

// Many operators drop the create events of their children, since they made those themselves.
func TestTheLateEventOfACreateWakesAfterALongCut(t *testing.T) {
	noCreates := builder.WithPredicates(predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }})
	child := plainSecret("first", "")
	child.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: testapi.GroupVersion.String(), Kind: "Widget", Name: "a", Controller: ptr.To(true)},
	}
	for _, cut := range []time.Duration{150 * second, 5 * time.Minute} {
		t.Run(cut.String(), func(t *testing.T) {
			script{
				chain: func(b *builder.Builder) *builder.Builder { return b.Owns(&corev1.Secret{}, noCreates) },
				reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
					if n == 0 {
						_ = c.Create(ctx, child.DeepCopy())
					}
				},
			}.play(t, func(b *bubble, p *poker) {
				b.create("a")
				p.poke("a", 0)
				time.Sleep(cut)
				b.show(watch.Added, child, 2)
				b.expect("a", 0, 120, cut.Seconds())
			})
		})
	}
}

func TestAFailedWriteThroughANamespacedClientStillWakes(t *testing.T) {
	for name, err := range map[string]error{
		"no answer": errors.New("the connection was reset"),
		"conflict":  apierrors.NewConflict(schema.GroupResource{Resource: "widgets"}, "a", errors.New("it was modified")),
	} {
		for how, namespace := range map[string]string{"given": "shop", "filled in": ""} {
			t.Run(name+", namespace "+how, func(t *testing.T) {
				script{namespace: "shop", err: err, reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
					if w := beating(1); n == 0 {
						w.Namespace, w.ResourceVersion = namespace, "1"
						_ = c.Patch(ctx, w, client.Merge)
					}
				}}.play(t, func(b *bubble, _ *poker) {
					b.create("a")
					time.Sleep(3 * second)
					b.show(watch.Modified, beating(1), 2)
					b.expect("a", 0, 3)
				})
			})
		}
	}
}
