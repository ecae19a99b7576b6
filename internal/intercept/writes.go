package intercept

import (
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

// The verbs. A server-side apply is a Patch.
const (
	Create Verb = iota
	Update
	Patch
	Delete
	// Act is a write whose result its reply does not show: DeleteAllOf, or a create of a subresource.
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
	// Body returns what is sent. The first call must come before the write.
	Body func() ([]byte, error)
	// SeparateBody says that what is sent is not the object, but a subresource such as Scale.
	SeparateBody bool
	// Options returns the options that are sent with an update or a patch.
	Options func() runtime.Object
	// GoType is the type of the caller's object or apply configuration.
	GoType reflect.Type
	// Traffic follows all writes of the same client.
	Traffic *Traffic

	overlapped string // the version that other writes to the object returned meanwhile; guarded by Traffic's lock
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

// Refused reports whether the write is known to have had no effect. After other errors it may have had one.
func (r Reply) Refused() bool {
	var status apierrors.APIStatus
	if !errors.As(r.Err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}
