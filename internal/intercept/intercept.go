// Package intercept wraps a manager's cache and client, so that a reconcile's reads and writes reach the
// Observer in its context.
package intercept

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/runctx"
)

// Observer watches one reconcile. It is called from whichever goroutines the reconcile uses.
type Observer interface {
	// Skipping is called first. If it returns an object, the write is not sent, and that object replaces the reply. Fill
	// is true if the object must be copied to the caller.
	Skipping(w *Write) (cached client.Object, fill bool)
	// Writing is called before a write is sent, and done after it returned.
	Writing(w *Write) (done func(Reply))
	// Reads returns nil if reads are not observed.
	Reads() ReadObserver
}

func observer(ctx context.Context) Observer {
	o, _ := runctx.From[Observer](ctx)
	return o
}

// Options wraps the cache and the client that opts would make. Doing so twice changes nothing.
func Options(opts manager.Options) manager.Options {
	newCache, newClient, custom := opts.NewCache, opts.NewClient, opts.NewCache != nil
	if newCache == nil {
		newCache = cache.New
	}
	if newClient == nil {
		newClient = client.New
	}
	opts.NewCache = func(cfg *rest.Config, o cache.Options) (cache.Cache, error) {
		c := &Cache{custom: custom}
		o.NewInformer = c.noticingAbsence(o.Scheme, o.NewInformer)
		inner, err := newCache(cfg, o)
		if _, wrapped := inner.(*Cache); wrapped || err != nil {
			return inner, err
		}
		return c, c.wrap(inner, o)
	}
	opts.NewClient = func(cfg *rest.Config, o client.Options) (client.Client, error) {
		o.HTTPClient = recordingReplies(o.HTTPClient)
		inner, err := newClient(cfg, o)
		if _, wrapped := inner.(*observedClient); wrapped || err != nil {
			return inner, err
		}
		return &observedClient{Client: inner, host: cfg.Host, dryRun: ptr.Deref(o.DryRun, false)}, nil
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
