package engine

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/diagnosis"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/pace"
)

// wakeWithin is how soon a request must run after an object that it has looked for appears.
const wakeWithin = time.Second

// examine is called before a write is sent. It reports whether the detector wants to see the body.
func (r *run) examine(w *written) bool {
	d := r.controller.detector
	if r.looked.Load() && w.Verb != intercept.Delete {
		d.Creating(&r.diagnosing, diagnosis.Object{Kind: w.Kind.GroupKind(), Key: w.Key})
	}
	examined := (w.Verb == intercept.Update || w.Verb == intercept.Patch) && w.before != nil && !w.SeparateBody &&
		d.Examines(&r.diagnosing, w.Kind.GroupKind())
	if examined {
		w.KeepBody()
	}
	return examined
}

// diagnose tells the detector of a write that has returned.
func (r *run) diagnose(w *written, examined bool) {
	c, obj := r.controller, diagnosis.Object{Kind: w.Kind.GroupKind(), Key: w.reply.Key}
	// With skipping, the first kind of write is rare, and the others are the library's doing.
	if w.result == journal.Refused && !w.Resent && !r.renewing {
		c.detector.Refused(&r.diagnosing, obj, w.VerbName())
	}
	if !storesState(w.Write) || w.reply.Rejected() || w.result == journal.Unchanged && !examined {
		return
	}
	before, after, known := w.versions()
	if !known {
		c.detector.ChangedUnseen(&r.diagnosing, obj)
		return
	}
	status := w.Subresource == "status"
	if examined {
		c.detector.Sent(&r.diagnosing, diagnosis.Sent{
			Object: obj, Before: before, After: after, Body: w.Body.Bytes(), PatchType: w.PatchType, Status: status,
		})
	}
	if w.result == journal.Unchanged {
		return
	}
	// Only a time in the status is surely without effect. In a Pod template, it restarts the Pods.
	if slices.ContainsFunc(r.effectOf(w).Changes, func(c compare.Change) bool {
		return c.Form == compare.Message || !c.In("status")
	}) {
		r.mayHaveWorked.Store(true)
	}
	write := diagnosis.Write{
		Object: obj, Before: before, After: after, Changes: r.effectOf(w).All, Status: status, Own: r.isOwnObject(w.Write),
		Transformed: c.cache.TransformOf(w.Kind) != intercept.NoTransform,
		Generation: func() int64 {
			own := c.ownObject(r.request)
			if own == nil {
				return 0
			}
			version, _ := strconv.ParseInt(own.GetResourceVersion(), 10, 64)
			return cmp.Or(own.GetGeneration(), version)
		},
	}
	if !c.gate.hooks.Auditing() {
		write.ChangedByOthers = func(path string) bool { return r.journal.ChangedByOthers(obj.Kind, obj.Key, path) }
	}
	c.detector.Changed(&r.diagnosing, write)
}

func (c *Controller) ownObject(request reconcile.Request) client.Object {
	if c.primary == nil {
		return nil
	}
	return c.primary.peek(request.NamespacedName)
}

func (r *run) isOwnObject(sent *intercept.Write) bool {
	p := r.controller.primary
	return p != nil && p.attached.Load() && sent.Kind.GroupKind() == p.Kind.GroupKind() &&
		p.keyOf(sent.Key) == p.keyOf(r.request.NamespacedName)
}

func (r *run) endDiagnosing(ending pace.Ending, next journal.Event) {
	r.controller.detector.End(&r.diagnosing, diagnosis.Ending{
		ByOwnWrite: r.journal.ByOwnWrite, ByOthers: r.journal.ByOthers, ByTimer: r.journal.Timer,
		Worked: r.worked.Load(), CutShort: ending.Err != nil || r.conflicted.Load(),
		Requeue: next != "" && (next != journal.Drift || ending.AskedDelay() > 0),
	})
}

// NotFound implements intercept.Observer.
func (r *run) NotFound(cache *intercept.Cache, key client.ObjectKey, like client.Object) {
	c := r.controller
	kind, err := object.Kind(like, c.cluster.GetScheme())
	if err != nil || cache != c.cache || c.primary == nil || c.watchesKind(kind.GroupKind()) {
		return
	}
	informer := cache.Informer(object.InformerKey{Form: object.FormOf(like), Kind: kind})
	if !informer.Readable() {
		return
	}
	if _, listening := c.unwatched.LoadOrStore(informer, true); !listening {
		informer.Listen(c.lifetime, &intercept.Listener{Stored: func(obj client.Object, deleted, _ bool) {
			if !deleted {
				c.appeared(kind.GroupKind(), obj)
			}
		}})
	}
	r.looked.Store(true)
	c.detector.NotFound(&r.diagnosing, diagnosis.Object{Kind: kind.GroupKind(), Key: key})
}

// watchesKind reports whether any watch or source of the controller is known to be for the kind.
func (c *Controller) watchesKind(kind schema.GroupKind) bool {
	ofKind := func(w *Watch) bool { return w.Kind.GroupKind() == kind }
	if slices.ContainsFunc(c.watching(), ofKind) {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.rawKinds, kind) || slices.ContainsFunc(c.declared, ofKind)
}

// appeared is called on an informer's goroutine, for each version of an object of an unwatched kind.
func (c *Controller) appeared(kind schema.GroupKind, obj client.Object) {
	id := diagnosis.Object{Kind: kind, Key: client.ObjectKeyFromObject(obj)}
	if !c.detector.Awaited(id) {
		return
	}
	owners := obj.GetOwnerReferences()
	time.AfterFunc(wakeWithin, func() {
		for _, key := range c.detector.Awaiting(id) {
			request := reconcile.Request{NamespacedName: key}
			own := c.ownObject(request)
			// The reconcile may have made its own child through another client.
			c.detector.Appeared(key, id, own != nil && c.lifetime.Err() == nil && !object.Terminating(own) &&
				!c.excludes(request) && !c.journal.Queued(request) && !c.watchesKind(kind) &&
				!slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == own.GetUID() }))
		}
	})
}

// reportDamping is called when a request has used up its burst.
func (q *eventQueue) reportDamping(request reconcile.Request) {
	c, u := q.controller, &q.update
	if c.damped.Inc(); c.instrumented {
		c.detector.Damped(request.NamespacedName, c.pacer.Burst)
		return
	}
	if u.before == nil {
		return
	}
	changes, _ := compare.Changes(u.before, u.after, journal.MaxChanges)
	changes = slices.DeleteFunc(changes, func(c compare.Change) bool { return c.Path.Is("metadata", "generation") })
	if len(changes) == 0 {
		return
	}
	found := diagnosis.Diagnosis{
		Request: request.NamespacedName, Kind: u.watch.Kind.GroupKind(), Path: changes[0].Text, Count: c.pacer.Burst,
	}
	if managers := object.Managers(changes[:1], u.after); len(managers) > 0 {
		found.Manager = managers[0]
	}
	c.detector.DampedBlindly(found)
}
