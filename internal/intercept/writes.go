package intercept

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
)

// Write is a write about to be sent.
type Write struct {
	Host         string // of the API server
	Kind         schema.GroupVersionKind
	Key          client.ObjectKey
	GenerateName string // set only if Key has no name yet
	UID          types.UID
	Verb         Verb
	Subresource  string
	DryRun       bool
	// Version is that of the object in the caller's hands. Only an Update is sure to be locked to it.
	Version   string
	PatchType types.PatchType
	// Body returns what is sent. It may be called only before the write.
	Body func() ([]byte, error)
}

// Reply is how a write ended.
type Reply struct {
	Key     client.ObjectKey
	Version string
	// Object is the caller's, and must not be kept. It is nil after an error. A delete leaves it as it was.
	Object client.Object
	Err    error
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
