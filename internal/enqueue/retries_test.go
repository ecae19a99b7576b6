package enqueue

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestFailuresOfDeletedObjectsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), priorityqueue.New[reconcile.Request]("")
		defer q.ShutDown()
		var wokeAll atomic.Int32
		ctx := WithController(log.IntoContext(t.Context(), logr.Discard()),
			&Controller{WakeAll: func(context.Context, Queue) { wokeAll.Add(1) }})
		fixed := time.Now().Add(time.Minute)
		m := Handler("test", func(_ context.Context, obj client.Object) ([]reconcile.Request, error) {
			if time.Now().Before(fixed) {
				return nil, errors.New("not yet")
			}
			return Requests([]client.Object{obj}), nil
		}).(*mapper)
		secret := func(name string, i int) client.Object {
			return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, i)}}
		}
		const count = maxGone + 100
		for i := range count {
			m.Create(ctx, event.CreateEvent{Object: secret("stays", i)}, q)
			m.Delete(ctx, event.DeleteEvent{Object: secret("goes", i)}, q)
		}
		g.Expect(wokeAll.Load()).To(BeZero())
		time.Sleep(time.Hour)
		g.Expect(q.Len()).To(Equal(count + maxGone))
		g.Expect(wokeAll.Load()).NotTo(BeZero())
		m.retries.mu.Lock()
		defer m.retries.mu.Unlock()
		g.Expect(m.retries.byOwner).To(BeEmpty())
	})
}
