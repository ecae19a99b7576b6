package engine

import (
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/quietwatch/quietwatch/internal/advice"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// advise logs each warning about the watch's rule once. Obj is one of its objects, or an empty one.
func (w *Watch) advise(obj client.Object) {
	probe := &advice.Probe{
		Warnings: map[string]string{}, Object: obj, Typed: object.InformerKey{Kind: w.Kind}.New(w.cluster.GetScheme()),
		Namespaced: func() (bool, error) { return apiutil.IsGVKNamespaced(w.Kind, w.cluster.GetRESTMapper()) },
	}
	w.Rule.advise(probe)
	w.undecided.Store(probe.Undecided)
	for rule, warning := range probe.Warnings {
		if _, logged := w.advised.LoadOrStore(rule, true); !logged {
			w.log().Info("Warning: "+rule+" "+warning+". This is logged once", "watch", w.Name)
		}
	}
}

// warnOfForeignStatus is called for an update of the For kind that the rule dropped, and that is not our own.
func (w *Watch) warnOfForeignStatus(before, after client.Object) {
	if !w.Rule.Unstated || w.warnedForeignStatus.Load() || !w.Rule.inScope(after) ||
		!compare.Status.Differs(before, after) || w.warnedForeignStatus.Swap(true) {
		return
	}
	paths, _ := compare.Status.Diff(before, after, maxWarnedPaths)
	w.log().Info("Warning: someone else changed the status, and the default rule of For did not wake "+
		"this controller. If the controller acts on that status, pass builder.When(predicates.AnythingChanged()) to For. "+
		"If not, pass builder.When(predicates.DesiredStateChanged()) to silence this warning. This is logged once",
		"object", client.ObjectKeyFromObject(after), "paths", paths)
}

// noteDroppedStatus remembers a write to the request's own status, if the default rule of For will drop its event.
func (r *run) noteDroppedStatus(w *Watch, sent *intercept.Write, cached client.Object, reply intercept.Reply) {
	if !w.Rule.Primary || !w.Rule.Unstated || r.controller.observeOnly || w.warnedOwnStatus.Load() ||
		cached == nil || reply.Err != nil || sent.Verb == intercept.Delete || requestFor(cached) != r.request {
		return
	}
	dropped := sent.Subresource == "status"
	if reflect.TypeOf(cached) == reflect.TypeOf(reply.Object) && !object.IsMetadata(cached) {
		dropped = compare.Status.Differs(cached, reply.Object) &&
			!w.Rule.Change.Update(event.UpdateEvent{ObjectOld: cached, ObjectNew: reply.Object})
	}
	if dropped {
		r.droppedStatus.Store(true)
	}
}

// warnOfOwnStatus is called after a reconcile that asked for no requeue.
func (r *run) warnOfOwnStatus() {
	if c := r.controller; r.droppedStatus.Load() && !c.primary.warnedOwnStatus.Swap(true) {
		c.log.Info("Warning: a reconcile changed its object's status and asked for no requeue. The default rule of "+
			"For drops that event, so a reconciler that continues from its own status stops here. If yours does, use "+
			"Adaptive or builder.When(predicates.AnythingChanged()), or return a requeue. If it does not, pass "+
			"builder.When(predicates.DesiredStateChanged()) to For to silence this warning. This is logged once",
			"object", r.request.NamespacedName)
	}
}
