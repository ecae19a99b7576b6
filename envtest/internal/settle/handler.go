package settle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/tools/cache"
)

// handler notes each event once the handler that it wraps has returned from it.
type handler struct {
	inner        cache.ResourceEventHandler
	tracker      *Tracker
	registration cache.ResourceEventHandlerRegistration
	ownResync    bool

	handled  contents
	joinedAt revision // of the informer's last event, when the handler was added
	reached  revision // the highest outside its first list
	running  bool
}

func (i *informer) AddEventHandler(inner cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(inner, cache.HandlerOptions{})
}

func (i *informer) AddEventHandlerWithResyncPeriod(
	inner cache.ResourceEventHandler, period time.Duration,
) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(inner, cache.HandlerOptions{ResyncPeriod: &period})
}

func (i *informer) AddEventHandlerWithOptions(
	inner cache.ResourceEventHandler, opts cache.HandlerOptions,
) (cache.ResourceEventHandlerRegistration, error) {
	defer i.tracker.Busy("a new handler on " + i.kind)()
	h := &handler{inner: inner, tracker: i.tracker, ownResync: opts.ResyncPeriod != nil, handled: contents{}}
	// The handler's first list comes from the store, so the store must hold exactly what has been received.
	i.receiving.Lock()
	defer i.receiving.Unlock()
	_ = i.tracker.await(context.Background(), i.slowStore) // After a failure, nothing settles anyway.
	registration, err := i.SharedIndexInformer.AddEventHandlerWithOptions(h, opts)
	if err != nil {
		return nil, err
	}
	i.tracker.notify(func() {
		h.registration, h.joinedAt = registration, i.lastEvent
		i.handlers = append(i.handlers, h)
	})
	return registration, nil
}

// slowStore goes by the first handler, which stands for the store. A watch that has ended may have dropped an event.
func (i *informer) slowStore() string {
	if len(i.handlers) == 0 || !i.watching || max(i.handlers[0].reached, i.listedAt) >= i.lastEvent {
		return ""
	}
	return fmt.Sprintf("the %s informer has not stored all its events", i.kind)
}

func (i *informer) RemoveEventHandler(registration cache.ResourceEventHandlerRegistration) error {
	if err := i.SharedIndexInformer.RemoveEventHandler(registration); err != nil {
		return err
	}
	i.tracker.notify(func() {
		i.handlers = slices.DeleteFunc(i.handlers, func(h *handler) bool { return h.registration == registration })
	})
	return nil
}

// slowHandler names a handler that has not returned from every received event up to now.
func (i *informer) slowHandler(now revision) string {
	for _, h := range i.handlers {
		// Only a watch delivers in order, so a revision from a list says nothing of the ones below it.
		passed := h.reached >= now && h.reached > i.listedAt
		if i.stopped || passed {
			continue
		}
		if h.running || max(h.joinedAt, h.reached) < i.lastEvent || !maps.Equal(h.handled, i.received) {
			return fmt.Sprintf("a handler on %s has not returned from all its events", i.kind)
		}
	}
	return ""
}

// expectReplay forgets what was handled, since a second list hands over unchanged objects too.
func (h *handler) expectReplay() {
	if h.ownResync {
		return // the informer may leave it out of the replay
	}
	for name := range h.handled {
		h.handled[name] = 0
	}
}

func (h *handler) OnAdd(obj any, inFirstList bool) {
	name, at := h.begin(obj)
	defer h.tracker.update(func() {
		h.running, h.handled[name] = false, at
		if !inFirstList {
			h.reached = max(h.reached, at)
		}
	})
	h.inner.OnAdd(obj, inFirstList)
}

func (h *handler) OnUpdate(old, obj any) {
	name, at := h.begin(obj)
	defer h.tracker.update(func() { h.running, h.handled[name], h.reached = false, at, max(h.reached, at) })
	h.inner.OnUpdate(old, obj)
}

func (h *handler) OnDelete(obj any) {
	name, at := h.begin(obj)
	defer h.tracker.update(func() {
		h.running, h.reached = false, max(h.reached, at)
		delete(h.handled, name)
	})
	h.inner.OnDelete(obj)
}

func (h *handler) begin(obj any) (cache.ObjectName, revision) {
	h.tracker.update(func() { h.running = true })
	return identify(obj)
}
