package engine_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
)

// The events come one second apart. The next reconcile must not begin while the cache holds the second Secret.
func TestTheDeleteOfARecreatedObjectIsAwaited(t *testing.T) {
	script{
		chain: owningSecrets, objects: []client.Object{plainSecret("first", "1")},
		reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
			if again := plainSecret("second", ""); n == 0 {
				_ = c.Delete(ctx, plainSecret("first", "1"))
				_ = c.Create(ctx, again)
				_ = c.Delete(ctx, again)
			}
		},
	}.play(t, func(b *bubble, p *poker) {
		b.create("a")
		p.poke("a", 0)
		time.Sleep(second)
		b.show(watch.Deleted, plainSecret("first", ""), 2)
		time.Sleep(second)
		b.show(watch.Added, plainSecret("second", ""), 3)
		time.Sleep(second)
		b.show(watch.Deleted, plainSecret("second", ""), 4)
		b.expect("a", 0, 3)
	})
}

// An object that only names what to delete has no labels, which says nothing of the stored one.
func TestADeleteByNameIsAwaitedUnderALabelSelector(t *testing.T) {
	mine := plainSecret("first", "")
	mine.Labels = labels.Set{"mine": "yes"}
	for name, target := range map[string]client.Object{"with labels": mine, "by name": plainSecret("", "")} {
		t.Run(name, func(t *testing.T) {
			script{
				chain: owningSecrets, cache: cache.Options{DefaultLabelSelector: labels.SelectorFromSet(mine.Labels)},
				reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
					if n == 0 {
						_ = c.Create(ctx, mine.DeepCopy())
						_ = c.Delete(ctx, target)
					}
				},
			}.play(t, func(b *bubble, p *poker) {
				b.create("a")
				p.poke("a", 0)
				time.Sleep(second)
				b.show(watch.Added, mine, 2)
				time.Sleep(second)
				b.show(watch.Deleted, mine, 3)
				b.expect("a", 0, 2)
			})
		})
	}
}

// The first write of "a" takes the label off, and its delete event is the last that the watch sends for that Secret.
// A wait for the second write times out and stalls a healthy informer, so "b" then runs without its own write.
func TestAWriteAfterLeavingTheSelectorDoesNotStallTheInformer(t *testing.T) {
	mine := plainSecret("first", "1")
	mine.Labels = labels.Set{"mine": "yes"}
	other := mine.DeepCopy()
	other.Name, other.ResourceVersion = "other", ""
	for _, writes := range []int{1, 2} {
		t.Run(fmt.Sprint(writes, " writes"), func(t *testing.T) {
			selected := map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: labels.SelectorFromSet(mine.Labels)}}
			script{
				chain: owningSecrets, objects: []client.Object{mine.DeepCopy()}, cache: cache.Options{ByObject: selected},
				reconcile: func(ctx context.Context, c client.Client, name string, n int) {
					if n == 0 && name == "b" {
						_ = c.Create(ctx, other.DeepCopy())
					} else if n == 0 {
						for range writes {
							_ = c.Patch(ctx, plainSecret("first", ""), client.Merge)
						}
					}
				},
			}.play(t, func(b *bubble, p *poker) {
				b.create("a")
				p.poke("a", 0)
				b.show(watch.Deleted, mine, 2)
				time.Sleep(time.Minute)
				b.create("b")
				p.poke("b", 0)
				time.Sleep(second)
				b.show(watch.Added, other, writes+2)
				b.expect("b", 60, 61)
				b.expect("a", 0, 0)
			})
		})
	}
}

// creatingOnce reads Secrets, which the controller does not watch, and creates one in its first reconcile.
func creatingOnce(ctx context.Context, c client.Client, _ string, n int) {
	if _ = c.List(ctx, &corev1.SecretList{}); n == 0 {
		_ = c.Create(ctx, plainSecret("first", ""))
	}
}

func TestWhatEndsTheWaitForAKindThatIsNotWatched(t *testing.T) {
	unknowable := map[client.Object]cache.ByObject{&corev1.Secret{}: {Field: fields.OneTermEqualSelector("no.path", "x")}}
	for name, c := range map[string]struct {
		selectors map[client.Object]cache.ByObject
		after     func(*bubble) // a minute
		ends      float64
	}{
		"its event":           {nil, func(b *bubble) { b.show(watch.Added, plainSecret("first", ""), 2) }, 60},
		"the limit":           {nil, func(*bubble) {}, 120},
		"an unknown selector": {unknowable, func(*bubble) {}, 5},
		"a later event of another object": {nil, func(b *bubble) {
			b.show(watch.Added, &corev1.Secret{ObjectMeta: widget("other").ObjectMeta}, 3)
		}, 62},
		"the informer's removal": {nil, func(b *bubble) {
			_ = b.GetCache().RemoveInformer(context.Background(), &corev1.Secret{})
		}, 61},
	} {
		t.Run(name, func(t *testing.T) {
			script{cache: cache.Options{ByObject: c.selectors}, reconcile: creatingOnce}.play(t, func(b *bubble, p *poker) {
				_ = b.GetClient().List(context.Background(), &corev1.SecretList{})
				b.start = time.Now()
				b.create("a")
				p.poke("a", 0)
				time.Sleep(minute)
				synctest.Wait()
				c.after(b)
				b.expect("a", 0, c.ends)
			})
		})
	}
}

func TestAGoroutineThatKeepsWritingDoesNotStarveItsRequest(t *testing.T) {
	var job context.Context
	script{reconcile: func(ctx context.Context, _ client.Client, _ string, _ int) { job = ctx }}.
		play(t, func(b *bubble, p *poker) {
			b.create("a")
			first := job
			_ = b.GetClient().Patch(first, beating(1), client.Merge)
			for i := 1; i < 20; i++ { // Each event comes after the next write.
				_ = b.GetClient().Patch(first, beating(i+1), client.Merge)
				if i == 5 {
					p.poke("a", 0)
				}
				b.show(watch.Modified, beating(i), i+1)
				time.Sleep(second)
			}
			b.expect("a", 0, 5)
		})
}

func TestAStuckHandlerDelaysTheRequestByOneSecond(t *testing.T) {
	stuck := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		time.Sleep(10 * minute)
		return nil
	})
	script{
		chain:     func(b *builder.Builder) *builder.Builder { return b.Watches(&corev1.Secret{}, stuck) },
		reconcile: creatingOnce,
	}.play(t, func(b *bubble, p *poker) {
		b.create("a")
		p.poke("a", 0)
		time.Sleep(10 * second)
		b.show(watch.Added, plainSecret("first", ""), 2)
		b.expect("a", 0, 11)
	})
}

func TestNothingWaitsForAnInformerThatStripsVersions(t *testing.T) {
	strip := func(in any) (any, error) {
		in.(client.Object).SetResourceVersion("")
		return in, nil
	}
	script{
		chain: owningSecrets, objects: []client.Object{plainSecret("first", "1")},
		cache: cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {Transform: strip}}},
		reconcile: func(ctx context.Context, c client.Client, _ string, _ int) {
			_ = c.Patch(ctx, plainSecret("first", ""), client.Merge)
		},
	}.play(t, func(b *bubble, p *poker) {
		b.create("a")
		p.poke("a", 0)
		b.expect("a", 0, 0)
	})
}
