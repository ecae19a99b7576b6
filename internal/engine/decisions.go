package engine

import (
	"cmp"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

const (
	// maxDoubts limits how often an event with the version of an answered write still wakes its request. Such a wake is
	// needed because that write may have been a no-op, and an unanswered write may be the real cause. Without a limit,
	// this could loop forever.
	maxDoubts = 2
)

// enter puts a write into the ledger, for one watch of its kind. Done is called once the description is complete.
func (r *run) enter(watch *Watch, w *written) (done func()) {
	c, key := r.controller, watch.keyOf(w.Key)
	f := &flight{watch: watch, request: r.request, name: key.Name, generateName: w.GenerateName, writer: w.writer}
	c.ledger.send(f, &r.ended)
	// Anything that the cache lacks now will be delivered after the ledger has recorded this write.
	cached := watch.peek(key)
	var asked *intent
	if w.writer != postpone.Claimed {
		asked = newIntent(w.Write)
	}
	// If the write outlives its reconcile, it may be the only thing that still delays an event.
	idle := c.gate.hooks.Busy("the reply to a write")

	return func() {
		defer idle()
		if replyKey := watch.keyOf(w.reply.Key); replyKey != key {
			if key = replyKey; w.Verb != intercept.Create { // A namespaced client has filled in the namespace.
				cached = watch.peek(key)
			}
		}
		p := pendingOf(watch, w, cached)
		if p != nil {
			p.intent, p.writer, p.replied = asked, w.writer, time.Now()
			// If the watch has delivered nothing since this reconcile began, another reconcile would read nothing new.
			p.superseded = p.outcome == conflicted && f.lastEvent > r.eventsBefore && !p.outstanding(cached)
		}
		decisions, wake := c.ledger.reply(f, key, p)
		if wake {
			c.wake(objectID{watch, key}, r.request)
		}
		watch.carryOut(decisions)
	}
}

// pendingOf returns the ledger's record of a write, or nil if this watch will get no event for it. Cached is the
// watch's object from before the write.
func pendingOf(watch *Watch, w *written, cached client.Object) *pending {
	p := &pending{outcome: w.outcome, version: object.Version(cached)}
	switch {
	case w.outcome == noEffect, w.reply.Key.Name == "": // An object with a generated name can only bring a create event.
		return nil
	case w.outcome == conflicted:
		p.version = cmp.Or(w.Version, p.version)
	case w.outcome == deleted:
		if p.removal, p.uid, p.awaited = w.removal, w.UID, w.writer != postpone.Manager; cached != nil {
			if p.uid = cached.GetUID(); p.shownIn(cached) {
				return nil
			}
		}
	case w.outcome == stored:
		if p.version = w.reply.Version; p.shownIn(cached) {
			return nil
		}
		// An object that leaves the cache's selectors brings a delete event, but none that waiting could be sure of.
		p.uid, p.outside = w.reply.Object.GetUID(), !watch.selects(w.reply.Object)
		p.awaited = !p.outside && w.writer != postpone.Manager
	}
	return p
}

// carryOut acts on the ledger's decisions. It adds before it releases, so that one reconcile covers both.
func (w *Watch) carryOut(decisions []decision) {
	c := w.controller.Load()
	for _, d := range decisions {
		e := d.event
		adds, misled := e.adds[d.request], slices.Contains(e.misled, d.request)
		mayDrop := len(adds) > 0 && (e.droppable || e.before != nil && e.queue.update.mayBeRestamp())
		explained := d.own != nil && (mayDrop || d.late != nil || misled) && w.explains(d.own.intent, e)
		doubt := d.late != nil && !explained && (d.own == nil || d.late.doubts.Add(1) <= maxDoubts)
		wake, ignored := d.wake || doubt || misled && !explained, explained && e.droppable
		if len(adds) > 0 && e.uncounted {
			w.journal.Count(!ignored)
		}

		q, o := e.queue, origin{alone: explained, urgent: wake}
		if d.own != nil && !wake {
			o.writer = d.own.writer
		}
		if ignored && c.observeOnly {
			q = w.queueFor(e, true)
		} else if ignored {
			adds = nil
		}
		for _, opts := range adds {
			q.add(d.request, opts, o)
		}
		if wake && (ignored || !e.wakes(d.request)) && (!e.excluded || d.request != requestFor(e.object)) {
			forced := w.queueFor(e, w.Retiring)
			forced.cause.Unasked = true
			forced.add(d.request, priorityqueue.AddOpts{}, origin{urgent: true})
		}
		if d.release {
			c.gate.release(d.request, ownWrites)
		}
	}
}

// explains reports whether the write is known to be the only change in the event.
func (w *Watch) explains(asked *intent, e *informerEvent) (explained bool) {
	blind := object.IsMetadata(e.object) || w.Rule.transform == intercept.OwnTransform ||
		e.before != nil && w.Rule.hidesChange(e.before, e.object)
	_ = w.panics.Run(w.Name, func() { explained = asked != nil && asked.explains(e.before, e.object, blind) })
	return explained
}

// wake enqueues a request because of a change to an object that it wrote.
func (c *Controller) wake(id objectID, request reconcile.Request) {
	c.queueFor(journal.Cause{Watch: id.watch.journal, Event: journal.Update, Object: id.key, Unasked: true}).Add(request)
}
