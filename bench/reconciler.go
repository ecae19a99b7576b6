package bench

import (
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// The keys that the reference reconciler writes.
const (
	Finalizer    = "bench.example.com/cleanup"
	CacheFlag    = "dns.cache"
	PasswordHash = "bench.example.com/password"
)

// World is the reference reconciler's cache. An object that does not exist is nil.
type World struct {
	Widget     *testapi.Widget
	Deployment *appsv1.Deployment
	Secret     *corev1.Secret
	Node       *corev1.Node
}

// See applies an event to the cache.
func (w *World) See(what watch.EventType, obj client.Object) {
	switch obj := obj.(type) {
	case *testapi.Widget:
		w.Widget = unlessDeleted(what, obj)
	case *appsv1.Deployment:
		w.Deployment = unlessDeleted(what, obj)
	case *corev1.Secret:
		w.Secret = unlessDeleted(what, obj)
	case *corev1.Node:
		w.Node = unlessDeleted(what, obj)
	}
}

func unlessDeleted[T any](what watch.EventType, obj *T) *T {
	if what == watch.Deleted {
		return nil
	}
	return obj
}

// Writes is the output of one reconcile. A zero field is no write.
type Writes struct {
	AddFinalizer bool
	Apply        Workload
	Report       Status
	// CleanUp deletes the Deployment, then removes the finalizer.
	CleanUp bool
}

// Workload is the part of the Deployment that the reconciler decides.
type Workload struct {
	Owner                      types.UID
	Replicas                   int32
	Image, Cache, PasswordHash string
}

// Status is the part of the Widget's status that the reconciler decides.
type Status struct{ Phase, Available string }

// Reconcile returns the writes that would put the world right, all in one pass, so that none of its own writes
// calls for a second one.
func (w World) Reconcile() Writes {
	if w.Widget == nil {
		return Writes{}
	}
	held := slices.Contains(w.Widget.Finalizers, Finalizer)
	if w.Widget.DeletionTimestamp != nil {
		return Writes{CleanUp: held}
	}
	writes, spec := Writes{AddFinalizer: !held}, w.Widget.Spec
	want := Workload{Owner: w.Widget.UID, Replicas: int32(spec.Size), Image: spec.Value, Cache: spec.Flags[CacheFlag]}
	if w.Secret != nil {
		want.PasswordHash = fmt.Sprintf("%.8x", sha256.Sum256(w.Secret.Data["password"]))
	}
	if w.Deployment == nil || workloadOf(w.Deployment) != want {
		writes.Apply = want
	}
	if status := w.status(want); status != (Status{w.Widget.Status.Phase, w.Widget.Status.Value}) {
		writes.Report = status
	}
	return writes
}

func (w World) status(want Workload) Status {
	status := Status{Phase: "Progressing", Available: "0"}
	if d := w.Deployment; d != nil {
		status.Available = fmt.Sprint(d.Status.AvailableReplicas)
		if workloadOf(d) == want && d.Status.ObservedGeneration == d.Generation && d.Status.Replicas == want.Replicas &&
			d.Status.UpdatedReplicas == want.Replicas && d.Status.AvailableReplicas == want.Replicas {
			status.Phase = "Ready"
		}
	}
	if w.Node == nil || !slices.ContainsFunc(w.Node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		status.Phase = "NodeDown"
	}
	return status
}

func workloadOf(d *appsv1.Deployment) Workload {
	pod := d.Spec.Template
	return Workload{
		Owner: d.OwnerReferences[0].UID, Replicas: *d.Spec.Replicas, Image: pod.Spec.Containers[0].Image,
		Cache: pod.Annotations[CacheFlag], PasswordHash: pod.Annotations[PasswordHash],
	}
}

// addsTo leaves out a write that only went away: the reconciler made it, and need not be woken for that.
func (w Writes) addsTo(before Writes) bool {
	return isNew(w.AddFinalizer, before.AddFinalizer) || isNew(w.Apply, before.Apply) ||
		isNew(w.Report, before.Report) || isNew(w.CleanUp, before.CleanUp)
}

func isNew[T comparable](write, before T) bool {
	var none T
	return write != none && write != before
}
