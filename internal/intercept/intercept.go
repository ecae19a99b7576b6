// Package intercept wraps a manager's cache and client, so that a reconcile's reads and writes reach the
// Observer in its context.
package intercept

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/runctx"
)

// Follower follows the writes of one reconcile. It is called from whichever goroutines the reconcile uses.
type Follower interface {
	// Preceding is called before a write is sent. If it returns an error, the write fails with that.
	Preceding(ctx context.Context, w *Write) error
	// Writing is called next, and done after the write has returned.
	Writing(w *Write) (done func(Reply))
}

// Observer watches the reconcile whose context a call has.
type Observer interface {
	Follower
	// Skipping is called first. If it returns an answer, the write is not sent.
	Skipping(ctx context.Context, w *Write) *Answer
	// NotFound is called after a Get has found no such object in a cache.
	NotFound(cache *Cache, key client.ObjectKey, like client.Object)
	// Reads returns nil if reads are not observed.
	Reads() ReadObserver
}

func observer(ctx context.Context) Observer {
	o, _ := runctx.From[Observer](ctx)
	return o
}

// Options wraps the cache and the client that opts would make. Doing so twice changes nothing. Unobserved
// returns who follows a client's writes that have no Observer.
func Options(opts manager.Options, unobserved func(c *Cache, host string) Follower) manager.Options {
	newCache, newClient, custom := opts.NewCache, opts.NewClient, opts.NewCache != nil
	if newCache == nil {
		newCache = cache.New
	}
	if newClient == nil {
		newClient = client.New
	}
	var latest atomic.Pointer[Cache] // A manager makes its cache, and then its client.
	opts.NewCache = func(cfg *rest.Config, o cache.Options) (cache.Cache, error) {
		c := &Cache{custom: custom, options: o, informers: map[schema.GroupKind][]*Informer{}}
		o.NewInformer = c.registering(o.NewInformer)
		inner, err := newCache(cfg, o)
		if _, wrapped := inner.(*Cache); wrapped || err != nil {
			return inner, err
		}
		latest.Store(c)
		return c, c.wrap(inner)
	}
	opts.NewClient = func(cfg *rest.Config, o client.Options) (client.Client, error) {
		o.HTTPClient = withRecorder(o.HTTPClient)
		inner, err := newClient(cfg, o)
		if _, wrapped := inner.(*observedClient); wrapped || err != nil {
			return inner, err
		}
		c := &observedClient{Client: inner, host: cfg.Host, dryRun: ptr.Deref(o.DryRun, false)}
		if cache := latest.Load(); cache != nil {
			c.unobserved = unobserved(cache, cfg.Host)
		}
		return c, nil
	}
	return opts
}

// Of returns the cluster's instrumented cache, or nil unless both its cache and its client are instrumented.
func Of(c cluster.Cluster) *Cache {
	if _, ok := c.GetClient().(*observedClient); !ok {
		return nil
	}
	wrapped, _ := c.GetCache().(*Cache)
	return wrapped
}
