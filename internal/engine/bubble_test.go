package engine_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/predicates"
)

const second = time.Second

// bubble is a real controller for Widgets, on synctest's clock. Its writes go to memory, and their events wait there
// until the test delivers them.
type bubble struct {
	*WithT
	*testcache.Manager
	writer *memoryClient
	start  time.Time

	mu   sync.Mutex
	runs map[string][]float64
}

type memoryClient struct {
	client.Client
	mu      sync.Mutex
	version int
	events  []client.Object
	sent    int
	// noOp makes each update one that changes nothing, and failure makes it fail.
	noOp    bool
	failure error
}

func (c *memoryClient) Update(_ context.Context, obj client.Object, _ ...client.UpdateOption) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sent++; c.noOp || c.failure != nil {
		return c.failure
	}
	c.version++
	obj.SetResourceVersion(fmt.Sprint(c.version))
	c.events = append(c.events, obj.DeepCopyObject().(client.Object))
	return nil
}

func (c *memoryClient) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sent
}

type (
	chain = func(*builder.Builder) *builder.Builder
	// answer is the reconciler. N counts the earlier runs of the object, and write changes its status.
	answer = func(ctx context.Context, n int, write func()) (reconcile.Result, error)
)

func plain(b *builder.Builder) *builder.Builder { return b }

// writing makes a reconciler that writes in its first runs, and then returns this.
func writing(runs int, result reconcile.Result, err error) answer {
	return func(_ context.Context, n int, write func()) (reconcile.Result, error) {
		if n >= runs {
			return reconcile.Result{}, nil
		}
		write()
		return result, err
	}
}

// noStatus is the rule of For in most of these tests, so that only a guard can wake a request for its own write.
var noStatus = builder.When(predicates.DesiredStateChanged())

func inBubble(t *testing.T, configure chain, f answer, test func(*bubble)) {
	t.Helper()
	inBubbleFor(t, []builder.ForOption{noStatus}, configure, f, test)
}

func inBubbleFor(t *testing.T, options []builder.ForOption, configure chain, f answer, test func(*bubble)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bubble{WithT: NewWithT(t), writer: &memoryClient{version: 1}, runs: map[string][]float64{}}
		b.Manager = testcache.New(t, builder.Instrument(manager.Options{
			NewClient: func(cfg *rest.Config, o client.Options) (_ client.Client, err error) {
				b.writer.Client, err = client.New(cfg, o)
				return b.writer, err
			},
		}))
		b.Expect(configure(builder.ControllerManagedBy(b).For(&testapi.Widget{}, options...)).Complete(
			reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				b.mu.Lock()
				n := len(b.runs[request.Name])
				b.runs[request.Name] = append(b.runs[request.Name], float64(time.Since(b.start).Milliseconds())/1000)
				b.mu.Unlock()
				return f(ctx, n, func() {
					w := widget(request.Name)
					w.Status.Heartbeat = int64(n + 1)
					b.Expect(b.GetClient().Update(ctx, w)).To(Succeed())
				})
			}))).To(Succeed())
		b.Run(t)
		time.Sleep(second) // Upstream polls for its caches.
		b.mu.Lock()
		b.start = time.Now()
		b.mu.Unlock()
		test(b)
	})
}

func widget(name string) *testapi.Widget {
	return &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
}

// create shows a new Widget to the controller, ahead of any events that are waiting.
func (b *bubble) create(name string) {
	w := widget(name)
	w.ResourceVersion = "1"
	b.Send(watch.Added, w)
	synctest.Wait()
}

// deliver hands over the events of the writes so far.
func (b *bubble) deliver() {
	synctest.Wait()
	b.writer.mu.Lock()
	events := b.writer.events
	b.writer.events = nil
	b.writer.mu.Unlock()
	for _, obj := range events {
		b.Send(watch.Modified, obj)
	}
	synctest.Wait()
}

// expect takes the times at which the object ran, in seconds.
func (b *bubble) expect(name string, seconds ...float64) {
	b.THelper()
	time.Sleep(time.Hour)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Expect(b.runs[name]).To(Equal(seconds))
}

// poker is a source that enqueues on demand, with no event of any informer.
type poker struct {
	queue atomic.Pointer[enqueue.Queue]
}

func (p *poker) Start(_ context.Context, q enqueue.Queue) error {
	p.queue.Store(&q)
	return nil
}

func (p *poker) poke(name string, priority int) {
	enqueue.Add(*p.queue.Load(), priorityqueue.AddOpts{Priority: &priority},
		reconcile.Request{NamespacedName: client.ObjectKeyFromObject(widget(name))})
	synctest.Wait()
}

// edit changes an object as someone else would. The controller hears of it at once.
func (b *bubble) edit(obj client.Object, change func()) {
	change()
	b.writer.mu.Lock()
	b.writer.version++
	obj.SetResourceVersion(fmt.Sprint(b.writer.version))
	b.writer.mu.Unlock()
	b.Send(watch.Modified, obj.DeepCopyObject().(client.Object))
	synctest.Wait()
}

// count returns how often the object has run so far.
func (b *bubble) count(name string) int {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.runs[name])
}

// during returns how often the object runs while the function does.
func (b *bubble) during(name string, f func()) int {
	before := b.count(name)
	f()
	return b.count(name) - before
}

// repeat calls f at each interval, for so long.
func repeat(interval, total time.Duration, f func()) {
	for range total / interval {
		time.Sleep(interval)
		synctest.Wait() // A timer that is due at this instant comes first.
		f()
	}
}
