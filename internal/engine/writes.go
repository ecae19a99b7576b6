package engine

import (
	"cmp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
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

// Writing implements intercept.Observer.
func (r *run) Writing(sent *intercept.Write) (done func(intercept.Reply)) {
	switch {
	case sent.DryRun:
		return func(intercept.Reply) {}
	case r.ended.Load(): // A goroutine has kept the context.
		return r.writing(sent, postpone.Manager)
	}
	return r.writing(sent, postpone.Own)
}

func (r *run) writing(sent *intercept.Write, writer postpone.Writer) (done func(intercept.Reply)) {
	r.wrote.Store(true)
	watches, claimed := r.controller.watchesOf(sent), writer == postpone.Claimed
	var followers []func(intercept.Reply)
	if sent.Verb != intercept.Act {
		if r.trial != nil && !claimed {
			followers = append(followers, r.tryWrite(sent))
		}
		for _, w := range watches {
			followers = append(followers, r.follow(w, sent, writer))
		}
	}
	if prove := r.prove(sent); prove != nil {
		followers = append(followers, prove)
	}
	followers = append(followers, r.judge(sent, cachedIn(watches, sent.Key), claimed))
	return func(reply intercept.Reply) {
		for _, done := range slices.Backward(followers) {
			done(reply)
		}
	}
}

// watchesOf returns the watches that can see the write's event.
func (c *Controller) watchesOf(sent *intercept.Write) (watches []*Watch) {
	for _, w := range c.watching() {
		if w.Kind.GroupKind() == sent.Kind.GroupKind() && w.cluster.GetConfig().Host == sent.Host {
			watches = append(watches, w)
		}
	}
	return watches
}

// follow puts a write into the ledger, for one watch of its kind.
func (r *run) follow(w *Watch, sent *intercept.Write, writer postpone.Writer) (done func(intercept.Reply)) {
	c, key := r.controller, w.keyOf(sent.Key)
	f := &flight{watch: w, request: r.request, name: key.Name, generateName: sent.GenerateName}
	c.ledger.send(f, &r.ended)
	// Anything that the cache lacks now will be delivered after the ledger has recorded this write.
	cached := w.peek(key)
	var asked *intent
	if writer != postpone.Claimed {
		asked = newIntent(sent)
	}
	// If the write outlives its reconcile, it may be the only thing that still delays an event.
	idle := c.gate.hooks.Busy("the reply to a write")

	return func(reply intercept.Reply) {
		defer idle()
		if replyKey := w.keyOf(reply.Key); replyKey != key {
			if key = replyKey; sent.Verb != intercept.Create { // A namespaced client has filled in the namespace.
				cached = w.peek(key)
			}
		}
		result := w.resultOf(sent, reply, cached)
		if result != nil {
			result.intent, result.writer, result.replied = asked, writer, time.Now()
			// If the watch has delivered nothing since this reconcile began, another reconcile would read nothing new.
			result.superseded = result.outcome == conflicted && f.lastEvent > r.eventsBefore && !result.outstanding(cached)
		}
		decisions, wake := c.ledger.reply(f, key, result)
		if wake {
			c.wake(objectID{w, key}, r.request)
		}
		w.carryOut(decisions)
	}
}

// resultOf returns the ledger's record of a write, or nil if no event is expected. Cached is the object from before the
// write.
func (w *Watch) resultOf(sent *intercept.Write, reply intercept.Reply, cached client.Object) *write {
	switch {
	case apierrors.IsConflict(reply.Err):
		return &write{outcome: conflicted, version: cmp.Or(sent.Version, object.Version(cached))}
	case reply.Refused(), reply.Key.Name == "":
		return nil // An object with a generated name can only bring a create event.
	case reply.Err != nil, sent.Verb != intercept.Delete && reply.Version == "":
		return &write{outcome: unanswered}
	case sent.Verb == intercept.Delete, lostLastFinalizer(reply.Object):
		gone := &write{outcome: deleted, uid: sent.UID, awaited: w.synced.Load(), untilGone: sent.Verb != intercept.Delete}
		if cached != nil {
			gone.uid, gone.version = cached.GetUID(), cached.GetResourceVersion()
			if !gone.outstanding(cached) {
				return nil
			}
		} else {
			gone.awaited = gone.awaited && w.selects(reply.Object)
		}
		return gone
	}
	if order := object.OrderOf(object.Version(cached), reply.Version); reply.Version == sent.Version ||
		order == object.Same || order == object.Newer {
		return nil // The write changed nothing.
	}
	// An object that leaves the cache's selectors brings a delete event.
	outside := !w.selects(reply.Object)
	awaited := w.synced.Load() && (cached != nil || !outside)
	return &write{outcome: stored, version: reply.Version, uid: reply.Object.GetUID(), awaited: awaited, outside: outside}
}

// lostLastFinalizer reports whether the API server deleted the object in place of storing this version of it.
// A Pod that is still within its grace period stays, and so does a Namespace, which has no grace period.
func lostLastFinalizer(obj client.Object) bool {
	return object.Terminating(obj) && len(obj.GetFinalizers()) == 0 &&
		ptr.Deref(obj.GetDeletionGracePeriodSeconds(), -1) == 0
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
			w.account.Count(!ignored)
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
	c.queueFor(journal.Cause{Watch: id.watch.account, Event: journal.Update, Object: id.key, Unasked: true}).Add(request)
}
