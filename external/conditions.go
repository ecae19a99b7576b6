package external

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/pacing"
)

// These are the types of the conditions that [NewReconciler] keeps.
const (
	// ConditionReady says whether the outside resource exists and can be used.
	ConditionReady = "Ready"
	// ConditionSynced says whether the last reconcile brought the outside resource in line with the object.
	ConditionSynced = "Synced"
)

// These are the reasons of [ConditionReady].
const (
	// ReasonAvailable says that the resource can be used.
	ReasonAvailable = "Available"
	// ReasonUnavailable says that the resource exists, and is not ready.
	ReasonUnavailable = "Unavailable"
	// ReasonCreating says that the object has no resource yet.
	ReasonCreating = "Creating"
	// ReasonDeleting says that the object is being deleted.
	ReasonDeleting = "Deleting"
	// ReasonNotFound says that the resource which the object names does not exist. It is a reason of both conditions.
	ReasonNotFound = "NotFound"
	// ReasonUnobserved says that Observe has never succeeded.
	ReasonUnobserved = "Unobserved"
)

// These are the reasons of [ConditionSynced].
const (
	// ReasonSynced says that the resource matches the object.
	ReasonSynced = "Synced"
	// ReasonUpdating says that Update has succeeded, and that the resource does not match yet.
	ReasonUpdating = "Updating"
	// ReasonWaiting says that the reconciler waits for something, which the message names.
	ReasonWaiting = "Waiting"
	// ReasonOutcomeUnknown says that a person must find out whether the resource exists.
	ReasonOutcomeUnknown = "OutcomeUnknown"
	// ReasonCreateFailed says that Create or Find has failed.
	ReasonCreateFailed = "CreateFailed"
	// ReasonObserveFailed says that Observe has failed.
	ReasonObserveFailed = "ObserveFailed"
	// ReasonUpdateFailed says that Update has failed.
	ReasonUpdateFailed = "UpdateFailed"
	// ReasonDeleteFailed says that the object's resource, or one that appeared late, could not be found or deleted.
	ReasonDeleteFailed = "DeleteFailed"
	// ReasonInvalidDeletionPolicy says that the policy is neither "delete" nor "orphan". That holds a deletion.
	ReasonInvalidDeletionPolicy = "InvalidDeletionPolicy"
)

// showsAttempt reports whether the conditions are left from a resource or an attempt, on an object with no record.
func (f *format) showsAttempt(obj client.Object) bool {
	ready, synced := conditionOf(obj, f.readyType), conditionOf(obj, f.syncedType)
	if ready == nil || synced == nil {
		return false
	}
	// These also follow a rejection, and a person's request to try again. Neither removes the finalizer.
	replaced := !slices.Contains(obj.GetFinalizers(), f.finalizer)
	switch synced.Reason {
	case ReasonOutcomeUnknown:
		return replaced
	case ReasonCreateFailed, ReasonWaiting:
		return replaced || ready.Reason != ReasonCreating
	case ReasonSynced, ReasonUpdating, ReasonNotFound, ReasonObserveFailed, ReasonUpdateFailed, ReasonDeleteFailed:
		return true
	}
	return false
}

func set(obj Object, kind string, status metav1.ConditionStatus, reason, message string) {
	conditions := slices.Clone(obj.GetConditions())
	meta.SetStatusCondition(&conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, ObservedGeneration: obj.GetGeneration(),
		Message: fmt.Sprintf("%.4096s", message), // The API server refuses a long one.
	})
	obj.SetConditions(conditions)
}

func (f *format) setAvailable(obj Object, seen Observation) {
	if seen.Ready {
		set(obj, f.readyType, metav1.ConditionTrue, ReasonAvailable, "")
	} else {
		f.setUnready(obj, ReasonUnavailable, "")
	}
}

func (f *format) setUnready(obj Object, reason, message string) {
	set(obj, f.readyType, metav1.ConditionFalse, reason, message)
}

func (f *format) setSynced(obj Object) {
	set(obj, f.syncedType, metav1.ConditionTrue, ReasonSynced, "")
}

// unsynced puts err in the Synced condition, and returns it. Ready stays as it was last seen.
func (f *format) unsynced(obj Object, reason string, err error) error {
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		reason = ReasonOutcomeUnknown
	case pacing.IsWaiting(err) && reason != ReasonNotFound && reason != ReasonUpdating:
		reason = ReasonWaiting
	}
	if meta.FindStatusCondition(obj.GetConditions(), f.readyType) == nil {
		set(obj, f.readyType, metav1.ConditionUnknown, ReasonUnobserved, "")
	}
	set(obj, f.syncedType, metav1.ConditionFalse, reason, err.Error())
	return err
}
