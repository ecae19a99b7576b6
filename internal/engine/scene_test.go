package engine_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

// These make a loop take time on the fake clock, as it does on a real server.
const latency, lag = 20 * time.Millisecond, time.Millisecond

// scene is a controller for Widgets on synctest's clock, whose updates bring their events by themselves. Every field is
// optional.
type scene struct {
	plain     bool // without Instrument
	adaptive  bool
	options   []builder.ForOption
	chain     chain
	reconcile func(context.Context, *stage, *testapi.Widget) (reconcile.Result, error)
}

// stage is a running scene. It is also the manager's client, which stores the updates.
type stage struct {
	*WithT
	client.Client
	t       *testing.T
	scene   scene
	manager *testcache.Manager
	runs    atomic.Int64
	events  chan func()

	mu      sync.Mutex
	version int
	objects map[string]client.Object
}

// eachWay plays the scene under the default, with and without Instrument, and under Adaptive.
func (s scene) eachWay(t *testing.T, test func(*stage)) {
	plain, adapted := s, s
	plain.plain, adapted.adaptive = true, true
	for name, s := range map[string]scene{"default": s, "without Instrument": plain, "Adaptive": adapted} {
		t.Run(name, func(t *testing.T) { s.play(t, test) })
	}
}

func (s scene) chained(b *builder.Builder) *builder.Builder {
	if s.adaptive {
		b = adaptive(b)
	}
	if s.chain == nil {
		return b
	}
	return s.chain(b)
}

func (s scene) play(t *testing.T, test func(*stage)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		st := &stage{
			WithT: NewWithT(t), t: t, scene: s, version: 1, objects: map[string]client.Object{}, events: make(chan func(), 1000),
		}
		opts := manager.Options{NewClient: func(cfg *rest.Config, o client.Options) (_ client.Client, err error) {
			st.Client, err = client.New(cfg, o)
			return st, err
		}}
		if !s.plain {
			opts = builder.Instrument(opts)
		}
		st.manager = testcache.New(t, opts)
		st.Expect(s.chained(builder.ControllerManagedBy(st.manager).For(&testapi.Widget{}, s.options...)).Complete(
			reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				st.runs.Add(1)
				w := &testapi.Widget{}
				if err := st.Get(ctx, request.NamespacedName, w); err != nil || s.reconcile == nil {
					return done, client.IgnoreNotFound(err)
				}
				return s.reconcile(ctx, st, w)
			}))).To(Succeed())
		st.manager.Run(t)
		go func() {
			for {
				select {
				case send := <-st.events:
					send()
				case <-t.Context().Done():
					return
				}
			}
		}()
		time.Sleep(second) // Upstream polls for its caches.
		test(st)
	})
}

func identity(obj client.Object) string { return fmt.Sprintf("%T %s", obj, obj.GetName()) }

// Update has the lock, the precision and the no-ops of a real update. It also creates.
func (st *stage) Update(ctx context.Context, obj client.Object, _ ...client.UpdateOption) error {
	select {
	case <-time.After(latency):
		return st.store(obj)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (st *stage) store(obj client.Object) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	old, stored := st.objects[identity(obj)], object.Empty(obj)
	if obj.GetResourceVersion() != object.Version(old) {
		return apierrors.NewConflict(schema.GroupResource{}, obj.GetName(), errors.New("it has changed"))
	}
	if err := object.Convert(obj, stored); err != nil || reflect.DeepEqual(old, stored) {
		return err
	}
	st.version++
	stored.SetResourceVersion(fmt.Sprint(st.version))
	obj.SetResourceVersion(stored.GetResourceVersion())
	st.objects[identity(obj)] = stored
	st.send(watch.Modified, stored)
	return nil
}

func (st *stage) send(what watch.EventType, obj client.Object) {
	due, copied := time.Now().Add(lag), obj.DeepCopyObject().(client.Object)
	st.events <- func() {
		time.Sleep(time.Until(due))
		st.manager.Send(what, copied)
	}
}

// write sends an update through the manager's client.
func (st *stage) write(ctx context.Context, obj client.Object) error {
	return st.manager.GetClient().Update(ctx, obj)
}

// live returns a copy of the stored object, or obj itself if there is none.
func live[T client.Object](st *stage, obj T) T {
	st.mu.Lock()
	defer st.mu.Unlock()
	if stored := st.objects[identity(obj)]; stored != nil {
		return stored.DeepCopyObject().(T)
	}
	return obj
}

// edit changes or creates an object as another process would.
func edit[T client.Object](st *stage, obj T, change func(T)) {
	obj = live(st, obj.DeepCopyObject().(T))
	change(obj)
	st.Expect(st.store(obj)).To(Succeed())
}

func (st *stage) create(name string) { edit(st, widget(name), func(*testapi.Widget) {}) }

func (st *stage) beat() { edit(st, widget("a"), func(w *testapi.Widget) { w.Status.Heartbeat++ }) }

// during returns how many reconciles begin during f, or so soon after it that their events cannot have been postponed.
func (st *stage) during(f func()) int {
	synctest.Wait()
	before := st.runs.Load()
	f()
	time.Sleep(2 * lag)
	synctest.Wait()
	return int(st.runs.Load() - before)
}

func (st *stage) within(d time.Duration) int { return st.during(func() { time.Sleep(d) }) }

// churn repeats the change until it waits for a whole minute, and returns just after a reconcile.
func (st *stage) churn(change func()) {
	repeat(second, 12*minute, change)
	for st.within(second) == 0 {
		change()
	}
}
