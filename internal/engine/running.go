package engine

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// running holds a controller's reconciles that are under way. There is at most one for each worker.
type running struct {
	mu   sync.Mutex
	runs map[reconcile.Request]*run
}

func (all *running) add(r *run) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.runs == nil {
		all.runs = map[reconcile.Request]*run{}
	}
	all.runs[r.request] = r
}

func (all *running) get(key client.ObjectKey) *run {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.runs[reconcile.Request{NamespacedName: key}]
}

// remove also calls the functions that have waited for the reconcile's end.
func (all *running) remove(r *run) {
	all.mu.Lock()
	delete(all.runs, r.request)
	all.mu.Unlock()
	for _, f := range r.afterEnd {
		f()
	}
}

// afterEnd calls f when the request's reconcile has ended, or now if none is running.
func (all *running) afterEnd(request reconcile.Request, f func()) {
	all.mu.Lock()
	r := all.runs[request]
	if r != nil {
		r.afterEnd = append(r.afterEnd, f)
	}
	all.mu.Unlock()
	if r == nil {
		f()
	}
}

// claim follows a write that has no reconcile's context, if it writes the object of a running request, or one that this
// object owns. Otherwise it returns nil.
func (c *Controller) claim(sent *intercept.Write) (done func(intercept.Reply)) {
	if sent.DryRun || !c.primary.attached.Load() {
		return nil
	}
	kind := c.primary.Kind.GroupKind()
	var r *run
	if sent.Kind.GroupKind() == kind {
		r = c.running.get(c.primary.keyOf(sent.Key))
	}
	owners := sent.Owners
	if cached := cachedIn(c.watchesOf(sent), sent.Key); cached.object != nil && len(owners) == 0 {
		owners = cached.object.GetOwnerReferences() // A patch needs no more than a name.
	}
	for _, owner := range owners {
		if r == nil && kindOf(owner) == kind {
			r = c.running.get(c.primary.keyOf(client.ObjectKey{Namespace: sent.Key.Namespace, Name: owner.Name}))
		}
	}
	if r == nil {
		return nil
	}
	return r.writing(sent, postpone.Claimed)
}

func kindOf(owner metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}
