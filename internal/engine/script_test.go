package engine_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/predicates"
)

// scriptedClient answers each write with the next version, from 2 on, or with its error. The test sends the events.
type scriptedClient struct {
	client.Client
	err error

	mu     sync.Mutex
	writes int
}

func (c *scriptedClient) store(obj client.Object) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writes++; c.err == nil {
		obj.SetResourceVersion(fmt.Sprint(c.writes + 1))
	}
	return c.err
}

func (c *scriptedClient) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	return c.store(obj)
}

func (c *scriptedClient) Patch(_ context.Context, obj client.Object, _ client.Patch, _ ...client.PatchOption) error {
	return c.store(obj)
}

func (c *scriptedClient) Delete(_ context.Context, obj client.Object, _ ...client.DeleteOption) error {
	return c.store(obj.DeepCopyObject().(client.Object))
}

// script is a controller in a bubble, whose reconciler may make any write. Every field is optional.
type script struct {
	primary   client.Object // the default is a Widget
	unruled   bool          // For has no rule, in place of noStatus
	chain     chain
	cache     cache.Options
	objects   []client.Object // those that the cache starts with
	namespace string          // of a namespaced client
	err       error           // the answer to every write
	// reconcile gets the number of the earlier runs with that name.
	reconcile func(ctx context.Context, c client.Client, name string, n int)
}

func (s script) play(t *testing.T, test func(*bubble, *poker)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b, p := &bubble{WithT: NewWithT(t), runs: map[string][]float64{}}, &poker{}
		b.Manager = testcache.New(t, builder.Instrument(manager.Options{
			Cache: s.cache,
			NewClient: func(cfg *rest.Config, o client.Options) (client.Client, error) {
				inner, err := client.New(cfg, o)
				if inner = (&scriptedClient{Client: inner, err: s.err}); s.namespace != "" {
					inner = client.NewNamespacedClient(inner, s.namespace)
				}
				return inner, err
			},
		}), s.objects...)
		if s.primary == nil {
			s.primary = &testapi.Widget{}
		}
		options := []builder.ForOption{noStatus}
		if s.unruled {
			options = nil
		}
		built := builder.ControllerManagedBy(b).For(s.primary, options...).WatchesRawSource(p)
		if s.chain != nil {
			built = s.chain(built)
		}
		b.Expect(built.Complete(reconcile.Func(func(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
			b.mu.Lock()
			n := len(b.runs[r.Name])
			b.runs[r.Name] = append(b.runs[r.Name], float64(time.Since(b.start).Milliseconds())/1000)
			b.mu.Unlock()
			if s.reconcile != nil {
				s.reconcile(ctx, b.GetClient(), r.Name, n)
			}
			return done, nil
		}))).To(Succeed())
		b.Run(t)
		time.Sleep(second) // Upstream polls for its caches.
		b.mu.Lock()
		b.start = time.Now()
		b.mu.Unlock()
		test(b, p)
	})
}

// show sends an event for a copy of the object, at the given version.
func (b *bubble) show(what watch.EventType, obj client.Object, version int) {
	obj = obj.DeepCopyObject().(client.Object)
	obj.SetResourceVersion(fmt.Sprint(version))
	b.Send(what, obj)
	synctest.Wait()
}

func owningSecrets(b *builder.Builder) *builder.Builder {
	return b.Owns(&corev1.Secret{}, builder.When(predicates.AnythingChanged()))
}

// plainSecret has no owner, so only the ledger can wake a request for it.
func plainSecret(uid types.UID, version string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "s", UID: uid, ResourceVersion: version}}
}

// beating returns the Widget "a" with a change of its status, which noStatus drops.
func beating(heartbeat int) *testapi.Widget {
	w := widget("a")
	w.Status.Heartbeat = int64(heartbeat)
	return w
}
