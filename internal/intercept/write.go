package intercept

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Verb is a kind of write.
type Verb int

// The verbs. A server-side apply is a Patch, and an eviction is a Delete.
const (
	Create Verb = iota
	Update
	Patch
	Delete
	// Act is a write whose result its reply does not show: DeleteAllOf, or another create of a subresource.
	Act
)

// Write is a write about to be sent.
type Write struct {
	Host         string // of the API server
	Kind         schema.GroupVersionKind
	Key          client.ObjectKey
	GenerateName string // set only if Key has no name yet
	UID          types.UID
	Owners       []metav1.OwnerReference // as the caller's object names them
	Verb         Verb
	Subresource  string
	DryRun       bool
	// Version is the resourceVersion of the caller's object. Only an Update is certain to use it as a lock.
	Version   string
	PatchType types.PatchType
	// Body is nil for a delete. It must be asked for before the write returns to its caller, unless it is a patch or
	// KeepBody was called.
	Body *Body
	// SeparateBody says that what is sent is not the object, but a subresource such as Scale.
	SeparateBody bool
	// Options returns the options that are sent with it. It is nil for an Act.
	Options func() runtime.Object
	// Grace is the grace period that a delete asks for, or nil.
	Grace *int64
	// All selects the objects of a DeleteAllOf. It is nil for any other write.
	All *client.ListOptions
	// Hold copies a write that is about to be skipped, and returns a function that sends it after all.
	Hold func() (send func(context.Context) error)
	// Resent is true for a write that such a function sends.
	Resent bool
	// GoType is the type of the caller's object or apply configuration.
	GoType reflect.Type
	// Traffic follows all writes of the same client.
	Traffic *Traffic

	keepBody   func() // nil if the reply does not overwrite the body
	kept       bool
	overlapped string // the version that other writes to the object returned meanwhile; guarded by Traffic's lock
}

// VerbName returns the verb as the metrics show it. An apply is a patch, and an eviction is a delete.
func (w *Write) VerbName() string {
	if w.All != nil {
		return "delete"
	}
	return [...]string{Create: "create", Update: "update", Patch: "patch", Delete: "delete", Act: "create"}[w.Verb]
}

// KeepBody copies the caller's object if the reply will overwrite it. Call it before the write is sent.
func (w *Write) KeepBody() {
	if w.keepBody != nil && !w.kept {
		w.keepBody()
		w.kept = true
	}
}

// release is called before the caller gets its object back.
func (w *Write) release() {
	if w.Body != nil && !w.kept {
		w.Body.set(nil)
	}
}

// Answer replaces the reply to a write that is skipped.
type Answer struct {
	Cached client.Object // is copied to the caller, unless it is nil
	Err    error
}

// Reply is how a write ended.
type Reply struct {
	Key     client.ObjectKey
	Version string
	// Object belongs to the caller, and must not be kept. It is nil after an error. A delete does not change it.
	Object client.Object
	Err    error
	// Filled reports whether the client gave the reply to the caller. It is nil after an error.
	Filled func() bool
}

// Rejected reports whether the write is known to have had no effect. After other errors it may have had one.
func (r Reply) Rejected() bool {
	var status apierrors.APIStatus
	if !errors.As(r.Err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}

// Refused reports whether the write is a create of what exists, or a delete of what does not.
func (w *Write) Refused(err error) bool {
	return w.Verb == Create && apierrors.IsAlreadyExists(err) || w.Verb == Delete && apierrors.IsNotFound(err)
}
