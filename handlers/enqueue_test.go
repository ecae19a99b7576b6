package handlers_test

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/handlers"
)

type queue = priorityqueue.PriorityQueue[reconcile.Request]

func version(name, resourceVersion string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: resourceVersion}}
}

func TestPrioritiesSurviveARetry(t *testing.T) {
	const low = handler.LowPriority
	a, b := version("a", "1"), version("b", "2")
	type send func(context.Context, handler.EventHandler, queue)
	create := func(e event.CreateEvent) send {
		return func(ctx context.Context, h handler.EventHandler, q queue) { h.Create(ctx, e, q) }
	}
	update := func(before, after client.Object) send {
		return func(ctx context.Context, h handler.EventHandler, q queue) {
			h.Update(ctx, event.UpdateEvent{ObjectOld: before, ObjectNew: after}, q)
		}
	}
	for name, c := range map[string]struct {
		send send
		want map[string]int
	}{
		"first list":    {create(event.CreateEvent{Object: a, IsInInitialList: true}), map[string]int{"a": low}},
		"create":        {create(event.CreateEvent{Object: a}), map[string]int{"a": 0}},
		"resync":        {update(a, a), map[string]int{"a": low}},
		"old and new":   {update(a, b), map[string]int{"a": 0, "b": 0}},
		"no old object": {update(nil, b), map[string]int{"b": 0}},
		"tombstone": {func(ctx context.Context, h handler.EventHandler, q queue) {
			h.Delete(ctx, event.DeleteEvent{Object: a, DeleteStateUnknown: true}, q)
		}, map[string]int{"a": 0}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, mended := priorityqueue.New[reconcile.Request](""), time.Now().Add(time.Hour)
				defer q.ShutDown()
				ctx, cancel := context.WithCancel(t.Context())
				c.send(ctx, handlers.EnqueueMapped(func(ctx context.Context, obj client.Object) ([]reconcile.Request, error) {
					if time.Now().Before(mended) || ctx.Err() != nil {
						return nil, errors.New("not yet")
					}
					return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(obj)}}, nil
				}), q)
				cancel()
				time.Sleep(time.Hour + time.Minute)
				got := map[string]int{}
				for range q.Len() {
					request, priority, _ := q.GetWithPriority()
					got[request.Name] = priority
				}
				if !maps.Equal(got, c.want) {
					t.Errorf("enqueued %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestRetriesEndWithTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		q := priorityqueue.New[reconcile.Request]("")
		handlers.EnqueueMapped(func(context.Context, client.Object) ([]reconcile.Request, error) {
			calls.Add(1)
			return nil, errors.New("never")
		}).Create(t.Context(), event.CreateEvent{Object: version("a", "1")}, q)
		time.Sleep(time.Second)
		q.ShutDown()
		time.Sleep(time.Hour)
		if calls.Load() != 7 { // At 0, 10, 30, 70, 150, 310 and 630 ms.
			t.Errorf("called %d times, want 7", calls.Load())
		}
	})
}
