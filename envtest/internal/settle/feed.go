package settle

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// feed notes each list and watch event on its way into an informer.
type feed struct {
	cache.ListWatch
	informer *informer
	pages    contents // of the list under way
}

func newFeed(i *informer) *feed {
	f := &feed{informer: i}
	f.ListWithContextFunc, f.WatchFuncWithContext = f.list, f.watch
	return f
}

// IsWatchListSemanticsUnSupported turns streamed lists off: their events are not in the order of their revisions.
func (*feed) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	i := f.informer
	list, err := i.source.ListWithContext(ctx, opts)
	i.tracker.notify(func() {
		i.news++
		if i.lastErr = err; err != nil {
			return
		}
		if opts.Continue == "" {
			f.pages = contents{}
		}
		var at revision
		var more bool
		if at, more, err = f.pages.addList(list); err != nil || more {
			return
		}
		i.selectors = opts
		i.received, i.position, i.listedAt, i.proven = f.pages, at, at, at
		for _, h := range i.handlers {
			h.expectReplay()
		}
	})
	return list, err
}

func (f *feed) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if ptr.Deref(opts.SendInitialEvents, false) {
		// The user's NewInformer hid this feed behind its own. An error makes the reflector list instead.
		return nil, errors.New("the test harness turns streamed lists off")
	}
	i := f.informer
	source, err := i.source.WatchWithContext(ctx, opts)
	i.tracker.notify(func() {
		i.news++
		i.watching, i.lastErr = err == nil, err
	})
	if err != nil {
		return nil, err
	}
	w := &relay{events: make(chan watch.Event), ended: make(chan struct{})}
	ctx, w.cancel = context.WithCancel(ctx)
	go w.run(ctx, source, i)
	return w, nil
}

// relay is a watch that tells an informer's tracker of each event before the informer gets it.
type relay struct {
	events chan watch.Event
	cancel context.CancelFunc
	ended  chan struct{}
}

func (w *relay) ResultChan() <-chan watch.Event { return w.events }

// Stop waits, so that the end of this watch is noted before the start of the next.
func (w *relay) Stop() {
	w.cancel()
	<-w.ended
}

func (w *relay) run(ctx context.Context, source watch.Interface, i *informer) {
	defer close(w.ended)
	defer close(w.events)
	defer source.Stop()
	defer i.tracker.notify(func() { i.watching = false })
	for {
		select {
		case <-ctx.Done():
			return
		case event, open := <-source.ResultChan():
			if !open {
				return
			}
			if i.awaitResumed(ctx) != nil {
				return
			}
			i.receiving.Lock()
			i.tracker.update(func() { i.receive(event) })
			i.receiving.Unlock()
			select {
			case w.events <- event:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (i *informer) receive(event watch.Event) {
	if event.Type == watch.Error {
		return
	}
	name, at := identify(event.Object)
	i.news++
	i.position = max(i.position, at)
	switch event.Type {
	case watch.Bookmark:
		return
	case watch.Deleted:
		delete(i.received, name)
	default:
		i.received[name] = at
	}
	i.lastEvent = at
	i.tracker.changeAt[at] = change{i.gvk.GroupKind(), name}
}

// kindIsGone reports that the kind's CRD was removed.
func (i *informer) kindIsGone() bool { return apierrors.IsNotFound(i.lastErr) }
