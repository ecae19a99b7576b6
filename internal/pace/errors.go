package pace

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Waiting is the error that pacing.Waiting returns.
type Waiting struct{ Reason error }

func (w Waiting) Error() string { return w.Reason.Error() }
func (w Waiting) Unwrap() error { return w.Reason }

// IsWaiting reports whether err is Waiting and nothing else.
func IsWaiting(err error) bool { return Only(err, waits) }

func waits(err error) bool {
	_, ok := err.(Waiting)
	return ok
}

// isConflict reports whether err contains only optimistic-lock conflicts and Waiting. A conflict between field managers
// does not count, because a retry would fail in the same way.
func isConflict(err error) bool {
	return !errors.Is(err, reconcile.TerminalError(nil)) && Only(err, func(err error) bool {
		_, ok := err.(apierrors.APIStatus)
		return waits(err) ||
			ok && apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
	})
}

// Only reports whether each branch of err leads to an error that is harmless.
func Only(err error, harmless func(error) bool) bool {
	if err == nil || harmless(err) {
		return err != nil
	}
	var parts []error
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		parts = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		parts = err.Unwrap()
	case utilerrors.Aggregate:
		parts = err.Errors()
	}
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part error) bool { return !Only(part, harmless) })
}
