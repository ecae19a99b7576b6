package external

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// storedBackup is the message of the condition that holds the backup. It is a stored format.
type storedBackup struct {
	UID     types.UID `json:"uid"`
	Serial  int       `json:"serial"`
	Attempt string    `json:"attempt,omitempty"`
	Name    string    `json:"name,omitempty"`
	Created string    `json:"created,omitempty"`
	GivenUp []string  `json:"givenUp,omitempty"`
	Orphan  bool      `json:"orphan,omitempty"`
	Losses  int       `json:"losses,omitempty"`
}

// presence is what an object's status holds in place of a backup.
type presence int

const (
	absent presence = iota
	unreadable
	inherited // it is another object's, as after a restore
	present
)

func conditionOf(obj client.Object, kind string) *metav1.Condition {
	if o, ok := obj.(Object); ok {
		return meta.FindStatusCondition(o.GetConditions(), kind)
	}
	return nil
}

// saved returns the backup in the object's status.
func (f *format) saved(obj client.Object) (backup, presence) {
	condition := conditionOf(obj, f.recordType)
	if condition == nil {
		return backup{}, absent
	}
	var s storedBackup
	if json.Unmarshal([]byte(condition.Message), &s) != nil || s.UID == "" {
		return backup{}, unreadable
	}
	b := backup{record{s.Attempt, s.Name, s.Created}, s.GivenUp, s.Orphan, s.Losses, s.Serial}
	if s.UID != obj.GetUID() {
		return b, inherited
	}
	return b, present
}

// setBackup puts the backup among obj's conditions, if its type has any. The condition is always true, so that it does
// not disturb a tool that sums up all conditions.
func (f *format) setBackup(obj client.Object, b backup) {
	o, ok := obj.(Object)
	if !ok {
		return
	}
	message, _ := json.Marshal(storedBackup{ // Strings and numbers always encode.
		obj.GetUID(), b.serial, b.attempt, b.name, b.created, b.givenUp, b.orphan, b.losses,
	})
	conditions := slices.Clone(o.GetConditions())
	meta.SetStatusCondition(&conditions, metav1.Condition{
		Type: f.recordType, Status: metav1.ConditionTrue, Reason: "Recorded", Message: string(message),
	})
	o.SetConditions(conditions)
}

// writeStatus stores the backup, and fails unless the reply shows it.
func (v *visit[T]) writeStatus(ctx context.Context, b backup) error {
	reply := v.stored.DeepCopyObject().(T)
	v.setBackup(reply, b)
	lock := client.MergeFromWithOptimisticLock{}
	err := v.client.Status().Patch(ctx, reply, client.MergeFromWithOptions(v.stored, lock))
	if apierrors.IsInvalid(err) {
		// The first write of a status must hold the fields that the CRD requires, which only the caller's object has.
		whole, none := v.obj.DeepCopyObject().(T), &metav1.PartialObjectMetadata{}
		client.Object(whole).(Object).SetConditions(client.Object(reply).(Object).GetConditions())
		none.SetResourceVersion(v.stored.GetResourceVersion())
		whole.SetResourceVersion(v.stored.GetResourceVersion())
		reply, err = whole, v.client.Status().Patch(ctx, whole, client.MergeFromWithOptions(none, lock))
	}
	if got, found := v.saved(reply); err == nil &&
		(found != present || !got.equal(b) || object.Version(reply) == object.Version(v.stored)) {
		err = fmt.Errorf("%w. The CRD may also be too old to have conditions in its status", errNotStored)
	}
	switch {
	case apierrors.IsNotFound(err): // A caller would ignore it, and never learn why nothing is created.
		return fmt.Errorf("writing the record to the status (the object is gone, or its kind has no status "+
			"subresource): %w", foreign{error: err})
	case apierrors.IsInvalid(err):
		err = fmt.Errorf("writing the record to the status (the CRD must accept the condition %s, and each required "+
			"field of the status needs a default): %w", v.recordType, err)
		if !v.refused { // No condition can say so.
			v.refused = true
			v.warn(ctx, eventRecordRefused, err.Error())
		}
		return err
	case err != nil:
		return fmt.Errorf("writing the record to the status: %w", err)
	}
	v.advance(reply)
	return nil
}
