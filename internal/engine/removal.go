package engine

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// removal is a write that deleted an object, or began to.
type removal struct {
	grace         *int64 // the grace period that it asked for, or nil
	lastFinalizer bool   // it removed that, so the object was terminating already
}

// shownBy reports whether the deleted object, which is still cached, is as the removal leaves it.
func (r removal) shownBy(obj client.Object) bool {
	grace, finalized := obj.GetDeletionGracePeriodSeconds(), len(obj.GetFinalizers()) == 0
	switch {
	case !object.Terminating(obj), finalized && ptr.Deref(grace, -1) == 0: // The server is about to remove it.
		return false
	case r.lastFinalizer:
		return finalized
	case r.grace != nil && *r.grace < 0: // The server takes that for one second.
		return ptr.Deref(grace, 0) <= 1
	}
	return r.grace == nil || ptr.Deref(grace, 0) <= *r.grace
}

// shownIn is like shownBy for what a cache holds under the name, which may be nil. An empty UID matches any object.
func (r removal) shownIn(cached client.Object, uid types.UID) bool {
	return cached == nil || uid != "" && cached.GetUID() != uid || r.shownBy(cached)
}

// lostLastFinalizer reports whether the API server may have deleted the object in place of storing the reply. A Pod
// within its grace period stays. A Namespace has no grace period, and stays if its spec still has finalizers.
func lostLastFinalizer(before, reply client.Object) bool {
	if !object.Terminating(reply) || len(reply.GetFinalizers()) > 0 {
		return false
	}
	if grace := reply.GetDeletionGracePeriodSeconds(); grace != nil {
		return *grace == 0
	}
	return before == nil || !object.Terminating(before) || len(before.GetFinalizers()) > 0
}
