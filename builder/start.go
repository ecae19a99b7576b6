package builder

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

	"github.com/quietwatch/quietwatch/internal/echo"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/harness"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/metrics"
)

// discoveryInterval is how often an optional watch asks whether its kind is served yet.
const discoveryInterval = 2 * time.Second

// Start begins the watch in the background.
func (w *watch) Start(ctx context.Context, q enqueue.Queue) error {
	if w.started.Swap(true) {
		return w.mistake(errors.New("the source was started twice (make one for each controller)"))
	}
	r := w.runner.Load()
	if r != nil {
		ctx = metrics.WithController(ctx, r.name)
	}
	if r != nil && r.instrumented {
		cached := func(key client.ObjectKey) (string, bool) { return w.cached(ctx, key) }
		wake := func(request reconcile.Request, key client.ObjectKey) {
			r.admitting(ctx, q, &journal.Occasion{Watch: w.account, Event: journal.Update, Object: key}).Add(request)
		}
		w.ledger = echo.NewLedger(cached, wake, w.ownWrites != hearOwnWrites)
		r.add(w)
	} else if w.ownWrites != hearOwnWrites {
		return w.mistake(errors.New("IgnoreOwnWrites needs a controller from this builder, and builder.Instrument"))
	}
	idle := harness.Busy(ctx, "the start of "+w.name)
	release := sync.OnceFunc(func() {
		idle()
		close(w.released)
	})
	go w.attach(ctx, q, release)
	return nil
}

// attach calls release once the controller need wait no longer.
func (w *watch) attach(ctx context.Context, q enqueue.Queue, release func()) {
	defer release()
	informers, late := w.cluster.GetCache(), false
	if w.optional {
		informers = ownSyncOnly{informers}
		if err := w.served(ctx); err != nil {
			w.log().Info("The kind is not available; its watch will begin when it is", "watch", w.name, "cause", err.Error())
			release()
			if wait.PollUntilContextCancel(ctx, discoveryInterval, false, func(ctx context.Context) (bool, error) {
				return w.served(ctx) == nil, nil
			}) != nil {
				return
			}
			late = true
			defer harness.Busy(ctx, "the late start of "+w.name)()
		}
	}
	w.attached.Store(true)
	kind := source.Kind(informers, w.object, handler.EventHandler(events{w}))
	err := kind.Start(ctx, q)
	if err == nil {
		err = kind.WaitForSync(ctx)
	}
	w.synced.Store(err == nil)
	switch {
	case !late && ctx.Err() == nil:
		w.failure = err
	case late && err == nil && w.arrived != nil:
		w.arrived(ctx, w.runner.Load().admitting(ctx, q, &journal.Occasion{Watch: w.account, Event: journal.Generic}))
	}
}

// WaitForSync returns once the handler has seen the first list, or an optional kind was found absent.
func (w *watch) WaitForSync(ctx context.Context) error {
	select {
	case <-w.released:
		return w.failure
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return w.mistake(errors.New("timed out waiting for its cache to sync " +
			"(check that the operator may list and watch the kind, and that its CRD is installed or the watch Optional)"))
	}
}

// served asks discovery, which needs no rights. The REST mapper would not do: it remembers a removed kind, whose
// informer would never sync and would hold up every controller that starts after it.
func (w *watch) served(ctx context.Context) error {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(w.cluster.GetConfig(), w.cluster.GetHTTPClient())
	if err != nil {
		return err
	}
	// The discovery client's own method takes no context before client-go v0.37.
	root, resources := "/apis", &metav1.APIResourceList{}
	if w.kind.Group == "" {
		root = "/api"
	}
	if err := d.RESTClient().Get().AbsPath(root, w.kind.Group, w.kind.Version).Do(ctx).Into(resources); err != nil {
		return err
	}
	if !slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Kind == w.kind.Kind }) {
		return fmt.Errorf("%s has no kind %s", w.kind.GroupVersion(), w.kind.Kind)
	}
	_, err = w.cluster.GetRESTMapper().RESTMapping(w.kind.GroupKind(), w.kind.Version)
	return err
}

// ownSyncOnly keeps a source from waiting for the informers of other kinds.
type ownSyncOnly struct{ cache.Cache }

func (ownSyncOnly) WaitForCacheSync(context.Context) bool { return true }
