package external

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quietwatch/quietwatch/pacing"
)

// These are the types of the conditions that [NewReconciler] keeps.
const (
	// ConditionReady says whether the outside resource exists and can be used.
	ConditionReady = "Ready"
	// ConditionSynced says whether the last reconcile brought the outside resource in line with the object.
	ConditionSynced = "Synced"
)

const (
	reasonAvailable   = "Available"
	reasonUnavailable = "Unavailable"
	reasonCreating    = "Creating"
	reasonDeleting    = "Deleting"
	reasonNotFound    = "NotFound"
	reasonUnobserved  = "Unobserved"

	reasonSynced        = "Synced"
	reasonUpdating      = "Updating"
	reasonWaiting       = "Waiting"
	reasonUnknown       = "OutcomeUnknown"
	reasonCreateFailed  = "CreateFailed"
	reasonObserveFailed = "ObserveFailed"
	reasonUpdateFailed  = "UpdateFailed"
	reasonDeleteFailed  = "DeleteFailed"
	reasonInvalidPolicy = "InvalidDeletionPolicy"

	reasonOrphaned = "Orphaned" // of an event
)

func set(obj Object, kind string, status metav1.ConditionStatus, reason, message string) {
	conditions := slices.Clone(obj.GetConditions())
	meta.SetStatusCondition(&conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, ObservedGeneration: obj.GetGeneration(),
		Message: fmt.Sprintf("%.4096s", message), // The API server refuses a long one.
	})
	obj.SetConditions(conditions)
}

func setAvailable(obj Object, seen Observation) {
	if seen.Ready {
		set(obj, ConditionReady, metav1.ConditionTrue, reasonAvailable, "")
	} else {
		setUnready(obj, reasonUnavailable, "")
	}
}

func setUnready(obj Object, reason, message string) {
	set(obj, ConditionReady, metav1.ConditionFalse, reason, message)
}

func setSynced(obj Object) { set(obj, ConditionSynced, metav1.ConditionTrue, reasonSynced, "") }

// unsynced puts err in the Synced condition, and returns it. Ready stays as it was last seen.
func unsynced(obj Object, reason string, err error) error {
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		reason = reasonUnknown
	case pacing.IsWaiting(err) && reason != reasonNotFound && reason != reasonUpdating:
		reason = reasonWaiting
	}
	if meta.FindStatusCondition(obj.GetConditions(), ConditionReady) == nil {
		set(obj, ConditionReady, metav1.ConditionUnknown, reasonUnobserved, "")
	}
	set(obj, ConditionSynced, metav1.ConditionFalse, reason, err.Error())
	return err
}
