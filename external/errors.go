package external

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/pacing"
)

// ErrOutcomeUnknown says that a resource may have been created, and that only a person can find out. Test for
// it with errors.Is. The text tells that person what to do.
var ErrOutcomeUnknown = errors.New(unknownOutcome + waysOut(ExternalNameAnnotation, CreateAttemptAnnotation))

const (
	unknownOutcome = "an attempt to create the outside resource has an unknown outcome, unless another replica is " +
		"still making it. "
	lostRecord = "the object seems to have an outside resource, but the annotations that recorded it are lost. "
)

func waysOut(nameKey, attemptKey string) string {
	return "If the resource exists, set the annotation " + nameKey + " to its id; it then counts as created by this " +
		"object. If it does not, remove the annotation " + attemptKey
}

func (f *format) waysOut() string { return waysOut(f.nameKey, f.attemptKey) }

// outcomeUnknown is ErrOutcomeUnknown in words that fit one object.
type outcomeUnknown string

func (o outcomeUnknown) Error() string { return string(o) }

func (outcomeUnknown) Is(target error) bool { return target == ErrOutcomeUnknown }

// Rejected marks an error of Create after which it is certain that nothing was created. Nil stays nil.
//
// Do not use it for a timeout, a lost connection or a server's internal error. If you join several errors, the result
// counts as rejected only if each of them is.
//
// Return Rejected(pacing.Waiting(...)) if the resource cannot be created yet. That is a wait, and no error is logged.
func Rejected(err error) error {
	if err == nil {
		return nil
	}
	return rejection{err}
}

type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }

func isRejected(err error) bool {
	return pace.Only(err, func(err error) bool {
		_, ok := err.(rejection)
		return ok
	})
}

// foreign is an error from outside. It must not pass for a conflict or a "not found" of the object itself,
// which callers take for harmless.
type foreign struct {
	error
	mustRetry bool // whatever the error says of being terminal
}

// outside names the call that failed.
func outside(call string, err error) error {
	if pacing.IsWaiting(err) {
		return fmt.Errorf("%s: %w", call, pace.Waiting{Reason: foreign{error: err}})
	}
	return fmt.Errorf("%s: %w", call, foreign{error: err})
}

func (f foreign) Is(target error) bool {
	if f.mustRetry && errors.Is(target, reconcile.TerminalError(nil)) {
		return false
	}
	return errors.Is(f.error, target)
}

func (f foreign) As(target any) bool {
	_, status := target.(*apierrors.APIStatus)
	return !status && errors.As(f.error, target)
}

// retried is an error that leaves work undone.
func retried(err error) error { return foreign{error: err, mustRetry: true} }
