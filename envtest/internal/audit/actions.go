package audit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// maxStatusPaths is how many differences of a status are examined. With more, the edit counts as missed.
const maxStatusPaths = 50

var (
	errNothingToEdit = errors.New("the field is gone, or has that value")
	errDropped       = errors.New("the API server dropped the edit")
	errNotRestored   = errors.New("the edit could not be restored")
)

// fieldEdit gives one field another value.
type fieldEdit struct {
	*subject
	edit          edits.Edit
	value         any
	before, after *unstructured.Unstructured
}

func (e *fieldEdit) target() (*subject, string) { return e.subject, e.edit.Path.String() }

func (e *fieldEdit) do(ctx context.Context) (done bool, err error) {
	e.after = nil
	stored, err := e.cluster.update(ctx, e.Ref, e.edit.InStatus(),
		func(current *unstructured.Unstructured) *unstructured.Unstructured {
			edited, ok := e.edit.Apply(current, e.value)
			if e.before, e.after = current, nil; ok && compare.Substance.Differs(current, edited) {
				e.after = edited
			}
			return e.after
		})
	switch {
	case err != nil:
		return e.after != nil && !isRefusal(err), err
	case e.after == nil:
		return false, errNothingToEdit
	case !compare.Substance.Differs(e.before, stored):
		return false, errDropped
	}
	e.after = stored
	return true, nil
}

// undo restores the field, unless the operator has. If the operator deleted the object, it is created again.
func (e *fieldEdit) undo(ctx context.Context) error {
	undo := func(current *unstructured.Unstructured) *unstructured.Unstructured {
		return edits.Undo(current, e.before, e.after)
	}
	_, err := e.cluster.update(ctx, e.Ref, e.edit.InStatus(), undo)
	// The server may clear a status that the edit makes pointless, as a Service's address when its type changes.
	if err == nil && !e.edit.InStatus() && compare.Status.Differs(e.before, e.after) {
		_, err = e.cluster.update(ctx, e.Ref, true, undo)
	}
	// A workload has fields that may only grow. Nothing outside the cluster depends on it, so it can be replaced.
	if isRefusal(err) && (e.Kind.Group == "apps" || e.Kind.Group == "batch" || e.Kind.GroupKind().String() == "Pod") {
		err = e.cluster.replace(ctx, e.Ref, e.before)
	} else if apierrors.IsNotFound(err) {
		err = e.cluster.create(ctx, e.Ref, e.before)
	}
	return notRestored(err)
}

// A controller's own status is its output. To write it again shows no dependence on the edit.
func (e *fieldEdit) onlyOverwritten(request settle.Request, changes []settle.Change) bool {
	elsewhere := func(c settle.Change) bool {
		return c.Kind.GroupKind() != e.Kind.GroupKind() || c.Object != e.Key || !Covers("status", c.Path)
	}
	current := e.cluster.Latest(e.Ref)
	if !e.edit.InStatus() || request.Key != e.Key || current == nil || slices.ContainsFunc(changes, elsewhere) {
		return false
	}
	// What differs and was not among these changes is a restless reconciler's.
	left, more := compare.Changes(e.before, current, maxStatusPaths)
	paths := compare.Texts(slices.DeleteFunc(left, func(c compare.Change) bool { return !c.In("status") }))
	return !more && !slices.ContainsFunc(changes, func(c settle.Change) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return Covers(path, c.Path) || Covers(c.Path, path) })
	})
}

// deletion deletes an object, and creates it again unless the operator has.
type deletion struct {
	*subject
	before *unstructured.Unstructured
}

func (d *deletion) target() (*subject, string) { return d.subject, "" }

func (d *deletion) do(ctx context.Context) (done bool, err error) {
	if d.before, err = d.get(ctx); err != nil {
		return false, err
	}
	err = d.cluster.delete(ctx, d.Ref)
	return !isRefusal(err), err
}

func (d *deletion) undo(ctx context.Context) error {
	return notRestored(d.cluster.create(ctx, d.Ref, d.before))
}

func (*deletion) onlyOverwritten(settle.Request, []settle.Change) bool { return false }

func notRestored(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w. Undo it by hand, and leave it out with AuditOptions.Skip: %w",
		errNotRestored, withoutValues(err))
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
