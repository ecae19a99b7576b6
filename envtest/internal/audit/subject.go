package audit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

var (
	errNothingToEdit = errors.New("the field is gone, or has that value")
	errDropped       = errors.New("the API server dropped the edit")

	// conflictRetries is enough to get a write in beside a reconciler that never rests.
	conflictRetries = wait.Backoff{Steps: 200, Duration: time.Millisecond, Jitter: 5}
)

// subject is an object under audit.
type subject struct {
	Finding   // its kind and key
	resource  dynamic.ResourceInterface
	typed     runtime.Object // nil if the scheme has no Go type for it
	hasStatus bool           // as a subresource
	original  *unstructured.Unstructured
}

func newSubject(
	ctx context.Context, judge *effect.Judge, scheme *runtime.Scheme, obj client.Object,
) (*subject, error) {
	if object.IsNil(obj) {
		return nil, errors.New("it is nil: pass an object with a name")
	}
	kind, err := apiutil.GVKForObject(obj, scheme)
	if err != nil {
		return nil, err
	}
	mapping, err := judge.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	s := &subject{Finding: Finding{Kind: kind, Object: client.ObjectKeyFromObject(obj)}}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		s.Object.Namespace = ""
	}
	s.resource = judge.Client.Resource(mapping.Resource).Namespace(s.Object.Namespace)
	s.typed, _ = scheme.New(kind)

	if s.original, err = s.get(ctx); err != nil {
		return nil, fmt.Errorf("%s must exist and be readable: %w", s.object(), err)
	}
	_, err = s.resource.Get(ctx, s.Object.Name, metav1.GetOptions{}, "status")
	s.hasStatus = !apierrors.IsNotFound(err)

	// Without the right to write, every edit would count as refused and the audit would find nothing.
	for _, inStatus := range []bool{false, true} {
		if _, err := s.update(ctx, s.original, inStatus, metav1.DryRunAll); apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("updating %s is forbidden: give NewOperator the Environment's Config, "+
				"and limit the operator's rights by impersonation", s.object())
		}
	}
	return s, nil
}

func (s *subject) get(ctx context.Context) (*unstructured.Unstructured, error) {
	return s.resource.Get(ctx, s.Object.Name, metav1.GetOptions{})
}

func (s *subject) update(
	ctx context.Context, obj *unstructured.Unstructured, inStatus bool, dryRun ...string,
) (*unstructured.Unstructured, error) {
	opts := metav1.UpdateOptions{FieldManager: "quietwatch-audit", DryRun: dryRun}
	if inStatus && s.hasStatus {
		return s.resource.UpdateStatus(ctx, obj, opts)
	}
	return s.resource.Update(ctx, obj, opts)
}

// edit writes one value. If the write fails, after is what was sent.
func (s *subject) edit(
	ctx context.Context, edit edits.Edit, value any,
) (before, after *unstructured.Unstructured, err error) {
	err = retry.RetryOnConflict(conflictRetries, func() (err error) {
		after = nil
		if before, err = s.get(ctx); err != nil {
			return err
		}
		var ok bool
		if after, ok = edit.Apply(before, value); !ok || !compare.Substance.Differs(before, after) {
			return errNothingToEdit
		}
		stored, err := s.update(ctx, after, edit.InStatus())
		if err != nil {
			return err
		}
		if after = stored; !compare.Substance.Differs(before, after) {
			return errDropped
		}
		return nil
	})
	return before, after, err
}

// restore undoes the edit, unless the operator has. If the operator deleted the object, it is made again.
func (t trial) restore(ctx context.Context) (wrote bool, err error) {
	err = retry.RetryOnConflict(conflictRetries, func() error {
		current, err := t.get(ctx)
		if err != nil {
			return err
		}
		undone := edits.Undo(current, t.before, t.after)
		if wrote = !reflect.DeepEqual(current, undone); wrote {
			_, err = t.update(ctx, undone, t.edit.InStatus())
		}
		return err
	})
	// The server may clear a status that the edit makes pointless, as a Service's address when its type changes.
	if err == nil && !t.edit.InStatus() && t.hasStatus && compare.Status.Differs(t.before, t.after) {
		err = t.setStatus(ctx, t.before.Object["status"])
	}
	if apierrors.IsNotFound(err) {
		return t.revive(ctx, t.before)
	}
	if err != nil {
		return false, fmt.Errorf("the edit could not be restored: undo it by hand, and audit an object "+
			"without this field: %w", withoutValues(err))
	}
	return wrote, nil
}

// revive creates the object from a copy, if it is gone.
func (s *subject) revive(ctx context.Context, from *unstructured.Unstructured) (revived bool, err error) {
	current, err := s.get(ctx)
	if err == nil && current.GetDeletionTimestamp() != nil && from.GetDeletionTimestamp() == nil {
		return false, fmt.Errorf("%s was deleted and a finalizer holds it: remove that, and create it again", s.object())
	}
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	fresh := from.DeepCopy()
	fresh.SetResourceVersion("")
	fresh.SetUID("")
	_, err = s.resource.Create(ctx, fresh, metav1.CreateOptions{})
	if status, set := from.Object["status"]; err == nil && set && s.hasStatus {
		err = s.setStatus(ctx, status)
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return false, fmt.Errorf("%s was deleted and could not be made again: %w", s.object(), withoutValues(err))
	}
	return true, nil
}

func (s *subject) setStatus(ctx context.Context, status any) error {
	return retry.RetryOnConflict(conflictRetries, func() error {
		current, err := s.get(ctx)
		if err == nil {
			current.Object["status"] = status
			_, err = s.update(ctx, current, true)
		}
		return err
	})
}

// isRefusal tells the verdict of validation or admission from a failure.
func isRefusal(err error) bool {
	return errors.Is(err, errDropped) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// withoutValues drops the API server's message, which may quote the object.
func withoutValues(err error) error {
	var status *apierrors.StatusError
	if errors.As(err, &status) {
		code := int(status.ErrStatus.Code)
		return fmt.Errorf("the API server answered %d %s", code, http.StatusText(code))
	}
	return err
}
