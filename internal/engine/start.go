package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/harness"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/metrics"
)

// discoveryInterval is how often an optional watch asks whether its kind is served yet.
const discoveryInterval = 2 * time.Second

// Start begins the watch in the background.
func (w *Watch) Start(ctx context.Context, q enqueue.Queue) error {
	if w.started.Swap(true) {
		return w.Mistake(errors.New("the source was started twice (make one for each controller)"))
	}
	r := w.controller.Load()
	if r != nil {
		ctx = metrics.WithController(ctx, r.name)
	}
	if r != nil && r.instrumented {
		cached := func(key client.ObjectKey) (string, bool) { return w.cached(ctx, key) }
		wake := func(request reconcile.Request, key client.ObjectKey) {
			r.admitting(ctx, q, &journal.Cause{Watch: w.account, Event: journal.Update, Object: key}).Add(request)
		}
		w.ledger = newLedger(cached, wake, w.OwnWrites != HearOwnWrites)
		r.add(w)
	} else if w.OwnWrites != HearOwnWrites {
		return w.Mistake(errors.New("IgnoreOwnWrites needs a controller from this builder, and builder.Instrument"))
	}
	idle := harness.Busy(ctx, "the start of "+w.Name)
	release := sync.OnceFunc(func() {
		idle()
		close(w.released)
	})
	go w.attach(ctx, q, release)
	return nil
}

// attach calls release once the controller need wait no longer.
func (w *Watch) attach(ctx context.Context, q enqueue.Queue, release func()) {
	defer release()
	informers, late := w.cluster.GetCache(), false
	if w.Optional {
		informers = ownSyncOnly{informers}
		if err := w.served(ctx); err != nil {
			w.log().Info("The kind is not available; its watch will begin when it is", "watch", w.Name, "cause", err.Error())
			release()
			if wait.PollUntilContextCancel(ctx, discoveryInterval, false, func(ctx context.Context) (bool, error) {
				return w.served(ctx) == nil, nil
			}) != nil {
				return
			}
			late = true
			defer harness.Busy(ctx, "the late start of "+w.Name)()
		}
	}
	w.attached.Store(true)
	kind := source.Kind(informers, w.Object, handler.EventHandler(events{w}))
	err := kind.Start(ctx, q)
	if err == nil {
		err = kind.WaitForSync(ctx)
	}
	w.synced.Store(err == nil)
	switch {
	case !late && ctx.Err() == nil:
		w.failure = err
	case late && err == nil && w.arrived != nil:
		w.arrived(ctx, w.controller.Load().admitting(ctx, q, &journal.Cause{Watch: w.account, Event: journal.Generic}))
	}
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
			"(check that the operator may list and watch the kind, and that its CRD is installed or the watch Optional)"))
	}
}

// served asks discovery, which needs no rights. The REST mapper would not do: it remembers a removed kind, whose
// informer would never sync and would hold up every controller that starts after it.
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
		return fmt.Errorf("%s has no kind %s", w.Kind.GroupVersion(), w.Kind.Kind)
	}
	_, err = w.cluster.GetRESTMapper().RESTMapping(w.Kind.GroupKind(), w.Kind.Version)
	return err
}

// ownSyncOnly keeps a source from waiting for the informers of other kinds.
type ownSyncOnly struct{ cache.Cache }

func (ownSyncOnly) WaitForCacheSync(context.Context) bool { return true }
