package engine

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// Reads implements intercept.Observer.
func (r *run) Reads() intercept.ReadObserver {
	if r.reads == nil && r.unwanted == nil {
		return nil
	}
	return r
}

// Cache implements intercept.ReadObserver.
func (r *run) Cache() *intercept.Cache { return r.controller.cache }

// Traffic implements intercept.ReadObserver.
func (r *run) Traffic() *intercept.Traffic { return intercept.TrafficOf(r.controller.cluster) }

// Asking implements intercept.ReadObserver.
func (r *run) Asking(ctx context.Context, read intercept.Read) (live bool, _ error) {
	if r.noteRead(read); r.reads != nil {
		if route, live := r.controller.tracker.LiveRoute(read); live {
			return true, r.track(ctx, route, read)
		}
	}
	return false, nil
}

// Bypassed implements intercept.ReadObserver.
func (r *run) Bypassed(ctx context.Context, read intercept.Read) (again bool) {
	if r.reads == nil {
		return false
	}
	again, warning := r.reads.Bypassed(ctx, read)
	if warning != "" {
		kind, _ := read.Kind(r.controller.cluster.GetScheme())
		r.controller.log.Info(warning, "kind", kind.GroupKind().String())
	}
	return again
}

// Reading implements intercept.ReadObserver.
func (r *run) Reading(ctx context.Context, read intercept.Read) (instead client.Reader, _ error) {
	if r.noteRead(read); r.reads == nil {
		return nil, nil
	}
	route, ok := r.controller.tracker.Route(read)
	if !ok {
		return nil, nil
	}
	if route.Live {
		instead = liveReader{r.controller.cluster.GetAPIReader(), route.Informer.Kind.Kind}
	}
	return instead, r.track(ctx, route, read)
}

// Answered implements intercept.ReadObserver.
func (r *run) Answered(ctx context.Context, read intercept.Read, found bool) {
	c := r.controller
	route, _ := c.tracker.LiveRoute(read)
	w := c.trackedWatch(route)
	// Without a watch, its informer has been removed since the read, which wakes the request. So does a watch that
	// begins later.
	if w == nil || !w.synced.Load() || r.reads.Exempt(ctx, route, read) {
		return
	}
	if warning := w.tracked.Warning(read); warning != "" {
		c.log.Info(warning, "kind", route.Informer.Kind.GroupKind().String())
	}
	if !found {
		return
	}
	changed, lacking := r.reads.CompareLive(ctx, w.tracked, read)
	if changed {
		c.wake(objectID{watch: w}, r.request)
	}
	if lacking {
		c.gate.AddAfter(r.request, tracking.RecheckAfter)
	}
}

// track records a read before the read happens.
func (r *run) track(ctx context.Context, route tracking.Route, read intercept.Read) error {
	for c := r.controller; !r.reads.Exempt(ctx, route, read); {
		w := c.trackedWatch(route)
		if w == nil {
			var err error
			if w, err = c.startTracking(ctx, route); w == nil {
				return err
			}
		}
		// Wait for the initial list, because its create events would wake the request needlessly.
		if err := w.awaitFirstList(ctx); err != nil {
			return err
		}
		switch {
		case !r.reads.Record(ctx, w.tracked, read):
			c.stopTracking(w)
		case route.Live: // It starts no informer.
			return nil
		default:
			return w.refuseIfAbsent(ctx)
		}
	}
	return nil
}

// liveReader reads a ViaMetadata kind from the API server.
type liveReader struct {
	client.Reader
	kind string
}

func (r liveReader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := r.Reader.List(ctx, list, opts...)
	if apierrors.IsBadRequest(err) && (&client.ListOptions{}).ApplyOptions(opts).FieldSelector != nil {
		return fmt.Errorf("reads.ViaMetadata lists %s from the API server, which cannot use the cache's field indexes "+
			"(list by labels, or take the kind out of ViaMetadata): %w", r.kind, err)
	}
	return err
}
