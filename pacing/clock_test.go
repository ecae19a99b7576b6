package pacing_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/pacing"
)

// bubble is a real controller for ConfigMaps, on synctest's clock.
type bubble struct {
	*testcache.Manager
	t       *testing.T
	version int

	mu    sync.Mutex
	start time.Time
	runs  []call
}

type call struct {
	name string
	at   time.Duration
}

type (
	chain = func(*builder.Builder) *builder.Builder
	// answer is the reconciler. N counts the earlier runs, of all objects.
	answer = func(ctx context.Context, n int) (reconcile.Result, error)
)

func succeed(context.Context, int) (reconcile.Result, error) { return reconcile.Result{}, nil }

func unpaced(b *builder.Builder) *builder.Builder { return b }

// exactly is a policy with no jitter.
func exactly(policy pacing.Policy, overrides ...string) chain {
	policy.Jitter = -1
	return func(b *builder.Builder) *builder.Builder {
		var o pacing.Overrides
		for _, entry := range overrides {
			if err := o.Set(entry); err != nil {
				panic(err)
			}
		}
		return b.WithPacing(policy).WithOverrides(&o)
	}
}

func inBubble(t *testing.T, configure chain, f answer, test func(*bubble)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bubble{Manager: testcache.New(t, manager.Options{}), t: t, version: 1}
		err := configure(builder.ControllerManagedBy(b).For(&corev1.ConfigMap{})).Complete(
			reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				b.mu.Lock()
				n := len(b.runs)
				b.runs = append(b.runs, call{request.Name, time.Since(b.start)})
				b.mu.Unlock()
				return f(ctx, n)
			}))
		if err != nil {
			t.Fatal(err)
		}
		b.Run(t)
		time.Sleep(time.Second) // Upstream polls for its caches.
		b.mu.Lock()
		b.start = time.Now()
		b.mu.Unlock()
		test(b)
	})
}

func (b *bubble) object(name string, annotations ...string) client.Object {
	b.version++
	cm := &corev1.ConfigMap{Data: map[string]string{"version": fmt.Sprint(b.version)}}
	cm.Namespace, cm.Name, cm.ResourceVersion = "shop", name, fmt.Sprint(b.version)
	for pair := range slices.Chunk(annotations, 2) {
		metav1.SetMetaDataAnnotation(&cm.ObjectMeta, "quietwatch.dev/"+pair[0], pair[1])
	}
	return cm
}

// edit creates or changes an object, and lets the controller do what it will at once.
func (b *bubble) edit(name string, annotations ...string) {
	b.Send(watch.Modified, b.object(name, annotations...))
	synctest.Wait()
}

// times returns when an object ran, in seconds. With no name, when any did.
func (b *bubble) times(name string) (seconds []float64) {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, run := range b.runs {
		if name == "" || run.name == name {
			seconds = append(seconds, float64(run.at.Milliseconds())/1000)
		}
	}
	return seconds
}

func (b *bubble) expect(name string, seconds ...float64) {
	b.t.Helper()
	if got := b.times(name); !slices.Equal(got, seconds) {
		b.t.Errorf("%s ran at %v, want %v", name, got, seconds)
	}
}
