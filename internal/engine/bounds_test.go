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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/pacing"
)

// secretSize dwarfs what is rightly kept for each object, so these tests fail only if objects are kept.
const secretSize = 100_000

func bigSecret(name string, version int) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: fmt.Sprint(version + 2)},
		Data:       map[string][]byte{"key": make([]byte, secretSize), "version": fmt.Append(nil, version)},
	}
}

func TestQueuedRequestsKeepFewObjects(t *testing.T) {
	const count = 500
	stuck := func(context.Context, int, func()) (reconcile.Result, error) {
		time.Sleep(second)
		return done, nil
	}
	secrets := func(b *builder.Builder) *builder.Builder {
		return b.Watches(&corev1.Secret{}, &handler.EnqueueRequestForObject{})
	}
	inBubble(t, secrets, stuck, func(b *bubble) {
		b.create("first")
		before := testcache.Heap()
		for i := range count {
			for version, what := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
				b.Send(what, bigSecret(fmt.Sprint("s", i), version))
			}
		}
		synctest.Wait()
		b.Expect((testcache.Heap() - before) / count).To(BeNumerically("<", secretSize/2))
		time.Sleep(time.Hour) // Upstream's queue can leave a goroutine behind if it is shut down before it is empty.
	})
}

func TestAFailingLookupKeepsFewVersionsAndThenWakesEveryone(t *testing.T) {
	var broken atomic.Bool
	broken.Store(true)
	mapped := func(b *builder.Builder) *builder.Builder {
		return b.Watches(&corev1.Secret{}, handlers.EnqueueMapped(
			func(context.Context, client.Object) ([]reconcile.Request, error) {
				return nil, map[bool]error{true: errors.New("broken")}[broken.Load()]
			}))
	}
	inBubble(t, mapped, writing(0, done, nil), func(b *bubble) {
		b.create("a")
		before := testcache.Heap()
		for version := range 300 {
			b.Send(watch.Modified, bigSecret("s", version))
		}
		time.Sleep(time.Hour)
		b.Expect(testcache.Heap() - before).To(BeNumerically("<", 30*secretSize))
		b.expect("a", 0)
		broken.Store(false)
		time.Sleep(time.Minute)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.Expect(len(b.runs["a"])).To(BeNumerically(">", 1))
	})
}

func TestAWaitingRequestKeepsFewReadsAndStillHearsTheFirst(t *testing.T) {
	const runs = 3000
	var p poker
	var reader client.Reader
	var overrides pacing.Overrides
	NewWithT(t).Expect(overrides.Set("*.pollInterval=never,*.burst=never")).To(Succeed())
	tracked := func(b *builder.Builder) *builder.Builder {
		return b.WatchesReads().WatchesRawSource(&p).WithOverrides(&overrides)
	}
	inBubble(t, tracked, func(ctx context.Context, n int, _ func()) (reconcile.Result, error) {
		for i := range 10 {
			_ = reader.Get(ctx, client.ObjectKey{Namespace: "shop", Name: fmt.Sprint("s", 10*n+i)}, &corev1.Secret{})
		}
		return done, pacing.Waiting("not yet")
	}, func(b *bubble) {
		reader = b.GetClient()
		p.poke("a", 0)
		time.Sleep(second)
		before := testcache.Heap()
		for range runs - 1 {
			p.poke("a", 0)
		}
		b.Expect((testcache.Heap()-before)/runs).To(BeNumerically("<", 200), "ten reads take over 1,000 bytes")
		count := func(secret *corev1.Secret) int {
			b.Send(watch.Added, secret)
			synctest.Wait()
			b.mu.Lock()
			defer b.mu.Unlock()
			return len(b.runs["a"])
		}
		elsewhere := bigSecret("s0", 0)
		elsewhere.Namespace = "other"
		b.Expect([]int{count(elsewhere), count(bigSecret("s0", 0))}).To(Equal([]int{runs, runs + 1}))
	})
}

// Widgets come and go. Each fails to patch one shared Secret, which therefore never changes.
func TestTheFailedWritesOfDeletedObjectsAreForgotten(t *testing.T) {
	const count = 100
	secrets := corev1.Resource("secrets")
	for name, err := range map[string]error{
		"forbidden":    apierrors.NewForbidden(secrets, "s", errors.New("no rule allows it")),
		"server error": apierrors.NewInternalError(errors.New("the webhook is down")),
		"conflict":     apierrors.NewConflict(secrets, "s", errors.New("another manager owns the field")),
	} {
		t.Run(name, func(t *testing.T) {
			script{
				chain: func(b *builder.Builder) *builder.Builder {
					return b.Owns(&corev1.Secret{}, builder.IgnoreOwnWrites())
				},
				objects: []client.Object{plainSecret("first", "1")}, err: err,
				reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
					if s := plainSecret("", ""); n == 0 {
						s.Data = map[string][]byte{"key": make([]byte, secretSize/4)}
						_ = c.Patch(ctx, s, client.Merge)
					}
				},
			}.play(t, func(b *bubble, _ *poker) {
				before := testcache.Heap()
				for i := range count {
					b.create(fmt.Sprint("w", i))
					b.show(watch.Deleted, widget(fmt.Sprint("w", i)), 2)
				}
				time.Sleep(6 * time.Hour)
				b.Expect((testcache.Heap() - before) / count).To(BeNumerically("<", secretSize/8))
			})
		})
	}
}
