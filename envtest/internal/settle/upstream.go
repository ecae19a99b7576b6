package settle

// This file holds all that depends on the shape of controller-runtime's internal types.

import (
	"context"
	"fmt"
	"reflect"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	sources "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/harness"
)

const (
	controllerPackage = "sigs.k8s.io/controller-runtime/pkg/internal/controller"
	sourcePackage     = "sigs.k8s.io/controller-runtime/pkg/internal/source"
)

// Add passes runnable to add. If it is a controller, its queue and its reconciles are tracked from then on.
func (t *Tracker) Add(runnable manager.Runnable, standIn bool, add func(manager.Runnable) error) error {
	c, isUpstream := structIn(controllerPackage, runnable)
	_, takesRequests := runnable.(controller.Controller)
	if !isUpstream && !takesRequests {
		return add(runnable)
	}
	if !isUpstream {
		return fmt.Errorf("envtest: cannot see inside controller %T: add the one that controller.New made", runnable)
	}
	name := field[string](c, "Name")
	if name != nil && !takesRequests {
		return fmt.Errorf("envtest: controller %q has its own request type: only reconcile.Request can be followed",
			*name)
	}
	do := field[reconcile.Reconciler](c, "Do")
	makeQueue := field[func(string, rateLimiter) requestQueue](c, "NewQueue")
	makeLogger := field[func(*reconcile.Request) logr.Logger](c, "LogConstructor")
	if name == nil || do == nil || makeQueue == nil || makeLogger == nil {
		return fmt.Errorf("envtest: %T lacks Name, Do, NewQueue or LogConstructor: "+
			"use the controller-runtime version in quietwatch's go.mod", runnable)
	}

	q, ownQueue := newQueue(t, *name), *makeQueue
	q.standIn, *do = standIn, q.recorded(*do)
	*makeLogger = reportSources(*makeLogger, func(source any) { t.awaitKindSource(*name, source) })
	*makeQueue = func(name string, limiter rateLimiter) requestQueue {
		wrap := func(inner requestQueue) requestQueue {
			q.requestQueue, q.limiter = inner, limiter
			q.prioritized, _ = inner.(priorityqueue.PriorityQueue[reconcile.Request])
			return q
		}
		own := ownQueue(name, limiter)
		if gate, ok := own.(harness.Gate); ok {
			gate.Observe(t, wrap)
			t.update(func() { t.gates, q.gated = append(t.gates, gate), true })
			return gate
		}
		return wrap(own)
	}
	t.notify(func() { t.queues = append(t.queues, q) })
	err := add(runnable)
	if err != nil {
		t.notify(func() { t.queues = without(t.queues, q) })
	}
	return err
}

// awaitKindSource covers a source.Kind that is about to start on a running controller. It adds its handler from
// a goroutine, after Watch has returned, and then asks its cache to sync.
func (t *Tracker) awaitKindSource(controller string, source any) {
	if wrapper, ok := source.(interface{ Unwrap() sources.Source }); ok {
		source = wrapper.Unwrap()
	}
	kind, ok := structIn(sourcePackage, source)
	if !ok {
		return
	}
	own := field[cache.Cache](kind, "Cache")
	for _, name := range []string{"Cache", "Type", "Handler"} {
		if part := kind.FieldByName(name); own == nil || !part.IsValid() || part.IsZero() {
			return // it will not start
		}
	}
	*own = &startingCache{Cache: *own, done: t.Busy(fmt.Sprintf("a new watch of controller %q", controller))}
}

type startingCache struct {
	cache.Cache
	done func()
}

func (c *startingCache) GetInformer(
	ctx context.Context, obj client.Object, opts ...cache.InformerGetOption,
) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	if err != nil {
		c.done() // the source tries again for as long as its CRD is absent
	}
	return informer, err
}

func (c *startingCache) WaitForCacheSync(ctx context.Context) bool {
	c.done()
	return c.Cache.WaitForCacheSync(ctx)
}

// structIn returns the struct that pointer points at, if its type is declared in pkg.
func structIn(pkg string, pointer any) (reflect.Value, bool) {
	value := reflect.Indirect(reflect.ValueOf(pointer))
	return value, value.Kind() == reflect.Struct && value.CanAddr() && value.Type().PkgPath() == pkg
}

// field returns a pointer to an exported field of type T, or nil.
func field[T any](parent reflect.Value, name string) *T {
	value := parent.FieldByName(name)
	if !value.CanSet() {
		return nil
	}
	pointer, _ := value.Addr().Interface().(*T)
	return pointer
}

// reportSources calls found with each source that a running controller is about to start. The controller's log
// line is the only place where such a source shows.
func reportSources(
	makeLogger func(*reconcile.Request) logr.Logger, found func(source any),
) func(*reconcile.Request) logr.Logger {
	return func(req *reconcile.Request) logr.Logger {
		if req != nil {
			return makeLogger(req)
		}
		return logr.New(sourceSink{log: makeLogger(nil), found: found})
	}
}

type sourceSink struct {
	log   logr.Logger
	found func(source any)
}

// sinkDepth is the frames that a sourceSink puts between a caller and the real logger.
const sinkDepth = 2

func (sourceSink) Init(logr.RuntimeInfo) {}

func (s sourceSink) Enabled(level int) bool { return level == 0 || s.log.V(level).Enabled() }

func (s sourceSink) Info(level int, msg string, pairs ...any) {
	if len(pairs) == 2 && pairs[0] == "source" {
		s.found(pairs[1])
	}
	s.log.WithCallDepth(sinkDepth).V(level).Info(msg, pairs...)
}

func (s sourceSink) Error(err error, msg string, pairs ...any) {
	s.log.WithCallDepth(sinkDepth).Error(err, msg, pairs...)
}

func (s sourceSink) WithValues(pairs ...any) logr.LogSink {
	return sourceSink{log: s.log.WithValues(pairs...), found: s.found}
}

func (s sourceSink) WithName(name string) logr.LogSink {
	return sourceSink{log: s.log.WithName(name), found: s.found}
}
