package external

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Creator creates the outside resource of an object.
type Creator[T client.Object] interface {
	// Create returns the new resource's id. Attempt is unique, and fits a tag or an idempotency key: 53 letters,
	// digits and dashes.
	//
	// Any error leaves the outcome unknown, unless it is [Rejected] or comes with an id. An id says that
	// this call created the resource, which will be deleted with the object.
	Create(ctx context.Context, obj T, attempt string) (id string, err error)
}

// Finder is a Creator's optional way to resolve an unknown outcome.
type Finder[T client.Object] interface {
	// Find looks for the resource that Create made for this attempt.
	Find(ctx context.Context, obj T, attempt string) (id string, found bool, err error)
}

// Client manages the outside resource of an object. Its methods may set the object's status; a write of
// that can be lost, so Observe must set all of it again.
type Client[T client.Object] interface {
	Creator[T]
	// Observe reports a resource that is not there as one that does not exist, and not as an error.
	Observe(ctx context.Context, obj T, id string) (Observation, error)
	Update(ctx context.Context, obj T, id string) error
	// Delete is called again for as long as Observe still sees the resource.
	Delete(ctx context.Context, obj T, id string) error
}

// Observation is the state of an outside resource.
type Observation struct{ Exists, UpToDate, Ready bool }

// Object has conditions in a status subresource.
type Object interface {
	client.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
}

// Option configures [NewGuard] and [NewReconciler].
type Option func(*settings)

type settings struct {
	repeatable bool
	lag        time.Duration
}

// WithDeterministicExternalName says that Create is safe to repeat with the same attempt, and then returns the
// same id: the name follows from the object, or the attempt is an idempotency key.
func WithDeterministicExternalName() Option { return func(s *settings) { s.repeatable = true } }

// WithVisibilityLag sets how long a new resource may be out of sight of Find and Observe. The default is 30s.
//
// It must outlast the slowest Create as well, or a resource that is still being made is made twice. If two replicas can
// run at once, double it: up to half of it may pass between storing an attempt and calling Create.
func WithVisibilityLag(d time.Duration) Option { return func(s *settings) { s.lag = d } }
