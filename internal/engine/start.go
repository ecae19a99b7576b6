package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/harness"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
)

const (
	// discoveryInterval is how often an optional watch asks whether its kind is served yet.
	discoveryInterval = 2 * time.Second
	// refusedInterval is how often the watch for live reads tries again if it is refused. That may last for ever.
	refusedInterval = time.Minute
)

// Start begins the watch in the background.
func (w *Watch) Start(ctx context.Context, q enqueue.Queue) error {
	if w.started.Swap(true) {
		return w.Mistake(errors.New("the source was started twice (create a separate source for each controller)"))
	}
	c := w.controller.Load()
	if w.OwnWrites != HearOwnWrites && (c == nil || !c.instrumented) {
		return w.Mistake(errors.New("IgnoreOwnWrites needs a controller from this builder, and a manager whose options " +
			"passed through builder.Instrument (use both, or remove the option)"))
	}
	if w.Retiring && (c == nil || !c.observeOnly) {
		return w.Mistake(ErrRetiring)
	}
	if c != nil {
		ctx = enqueue.WithController(ctx, &c.identity)
	}
	idle := harness.Busy(ctx, "the start of "+w.Name)
	go w.attach(ctx, q, sync.OnceFunc(func() {
		idle()
		close(w.released)
	}))
	return nil
}

// attach connects the watch to its informer. It calls release when the controller no longer needs to wait.
func (w *Watch) attach(ctx context.Context, q enqueue.Queue, release func()) {
	defer release()
	informers, late := w.cluster.GetCache(), false
	if w.Optional {
		informers = ownSyncOnly{informers}
		if err := w.available(ctx); err != nil {
			w.log().Info("The kind is not available; its watch will begin when it is", "watch", w.Name, "cause", err.Error())
			if release(); !w.awaitKind(ctx, err) {
				return
			}
			late = true
			defer harness.Busy(ctx, "the late start of "+w.Name)()
		}
	}
	kind := source.Kind(attaching{informers, w, ctx}, w.Object, handler.EventHandler(events{w}))
	err := kind.Start(ctx, q)
	if err == nil {
		err = kind.WaitForSync(ctx)
	}
	if ctx.Err() != nil {
		return
	}
	if w.synced.Store(err == nil); err == nil {
		w.informer.MarkSynced()
	}
	if !late {
		w.failure = err
	} else if err == nil {
		w.arrived()
	}
}

// available returns an error if the watch's informer could not sync. That would block the reconcile which waits for it,
// and every controller that starts later.
func (w *Watch) available(ctx context.Context) error {
	if err := w.served(ctx); err != nil || w.tracked == nil || !w.tracked.Live {
		return err
	}
	err := w.cache.TryMetadataWatch(ctx, w.cluster, w.Kind)
	if errors.Is(err, intercept.ErrRefused) {
		if warning := w.tracked.RefusalWarning(); warning != "" {
			w.log().Info(warning, "kind", w.Kind.GroupKind().String(), "cause", err.Error())
		}
	}
	return err
}

// awaitKind returns true when the kind is available. It stops waiting for a tracked kind when no request depends on it.
func (w *Watch) awaitKind(ctx context.Context, err error) bool {
	for ; err != nil; err = w.available(ctx) {
		interval := discoveryInterval
		if errors.Is(err, intercept.ErrRefused) {
			interval = refusedInterval
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(interval):
		}
		if w.tracked != nil && w.tracked.RetireIfUnused() {
			w.controller.Load().stopTracking(w)
			return false
		}
	}
	return true
}

// attaching is the cache as a watch's source sees it. The source asks for its informer until the kind is served.
type attaching struct {
	cache.Cache
	watch    *Watch
	lifetime context.Context
}

func (a attaching) GetInformer(
	ctx context.Context, obj client.Object, opts ...cache.InformerGetOption,
) (cache.Informer, error) {
	if err := a.watch.prepare(a.lifetime); err != nil {
		return nil, err
	}
	return a.Cache.GetInformer(ctx, obj, opts...)
}

// prepare sets what events and writes need, once the kind is known.
func (w *Watch) prepare(ctx context.Context) error {
	if w.attached.Load() {
		return nil
	}
	mapping, err := w.cluster.GetRESTMapper().RESTMapping(w.Kind.GroupKind(), w.Kind.Version)
	if err != nil {
		return err
	}
	w.lifetime, w.informer = ctx, w.cache.Informer(w.informerKey())
	w.namespaced = mapping.Scope.Name() == meta.RESTScopeNameNamespace
	c := w.controller.Load()
	if w.tracked != nil {
		// Join only now: users' objects may name any number of absent kinds, and each watch in the journal adds metrics.
		w.joinJournal(c)
		w.tracked.SetNamespaced(w.namespaced)
	}
	w.attached.Store(true)
	if c == nil || !c.instrumented {
		return nil
	}
	if c.skipsNoOps && w.traffic != nil {
		w.traffic.Listen(ctx, w.Kind.GroupKind(), func(key client.ObjectKey, version string) {
			w.proofs.Void(w.keyOf(key), version)
		})
	}
	w.traffic.Follow()
	c.addWatch(ctx, w)
	w.informer.Listen(ctx, &intercept.Listener{
		Removed: func(ctx context.Context) {
			if w.tracked != nil {
				c.informerRemoved(ctx, w)
			}
		},
		Returned: func() {
			idle := harness.Busy(ctx, "the return of "+w.Name)
			go func() {
				defer idle()
				w.arrived()
			}()
		},
	})
	return nil
}

// arrived wakes the requests that were reconciled while the kind was absent.
func (w *Watch) arrived() {
	c := w.controller.Load()
	if c == nil {
		return
	}
	q := c.queueFor(journal.Cause{Watch: w.journal, Event: journal.Generic, Unasked: true})
	if w.tracked != nil {
		addAll(q, w.tracked.Dependents())
	} else if w.Owned && c.identity.WakeAll != nil {
		c.identity.WakeAll(w.lifetime, q)
	}
}

// awaitFirstList is WaitForSync for a reconcile, which must not go on if its context has ended.
func (w *Watch) awaitFirstList(ctx context.Context) error {
	select {
	case <-w.released:
		return w.failure
	default:
	}
	if err := w.WaitForSync(ctx); err != nil || ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("waiting to watch %s: %w", w.Kind.Kind, ctx.Err())
}

// WaitForSync returns once the handler has seen the first list, or an optional kind was found absent.
func (w *Watch) WaitForSync(ctx context.Context) error {
	select {
	case <-w.released:
		return w.failure
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return w.Mistake(errors.New("timed out waiting for its cache to sync " +
			"(check that the operator may list and watch the kind, and that its CRD is installed or the watch is Optional)"))
	}
}

// served checks with the discovery API, which needs no permissions. The REST mapper is not enough, because it remembers
// a removed kind. That kind's informer would never sync, and would block every controller that starts later.
func (w *Watch) served(ctx context.Context) error {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(w.cluster.GetConfig(), w.cluster.GetHTTPClient())
	if err != nil {
		return err
	}
	// The discovery client's own method takes no context before client-go v0.37.
	root, resources := "/apis", &metav1.APIResourceList{}
	if w.Kind.Group == "" {
		root = "/api"
	}
	if err := d.RESTClient().Get().AbsPath(root, w.Kind.Group, w.Kind.Version).Do(ctx).Into(resources); err != nil {
		return err
	}
	if !slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Kind == w.Kind.Kind }) {
		return w.noMatch()
	}
	_, err = w.cluster.GetRESTMapper().RESTMapping(w.Kind.GroupKind(), w.Kind.Version)
	return err
}

// refuseIfAbsent keeps a read from starting an informer for a removed kind that the REST mapper still remembers.
func (w *Watch) refuseIfAbsent(ctx context.Context) error {
	if w.attached.Load() {
		return nil
	}
	if err := w.served(ctx); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return w.noMatch()
	}
	return nil
}

func (w *Watch) noMatch() error {
	return &meta.NoKindMatchError{GroupKind: w.Kind.GroupKind(), SearchedVersions: []string{w.Kind.Version}}
}

// ownSyncOnly keeps a source from waiting for the informers of other kinds.
type ownSyncOnly struct{ cache.Cache }

func (ownSyncOnly) WaitForCacheSync(context.Context) bool { return true }
