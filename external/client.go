package external

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Creator creates the outside resource of an object.
type Creator[T client.Object] interface {
	// Create returns the new resource's id. The attempt is unique, and can be used as a tag or an idempotency key. It
	// has 53 letters, digits and dashes.
	//
	// After an error the outcome is unknown, unless the error is [Rejected] or comes with an id. If you return an id,
	// the resource counts as created by this call, and is deleted with the object.
	Create(ctx context.Context, obj T, attempt string) (id string, err error)
}

// Finder is an optional interface of a [Creator]. It lets the library resolve an unknown outcome by itself.
type Finder[T client.Object] interface {
	// Find looks for the resource that Create made for this attempt.
	Find(ctx context.Context, obj T, attempt string) (id string, found bool, err error)
}

// Client manages the outside resource of an object. Its methods may set fields of the object's status.
// The write of that status can fail, so Observe must set all those fields again.
type Client[T client.Object] interface {
	Creator[T]
	// Observe returns the state of the resource. If the resource is missing, it returns Exists as false, and no error.
	Observe(ctx context.Context, obj T, id string) (Observation, error)
	// Update changes the resource to match the object. It is called if Observe says that it is not up to date.
	Update(ctx context.Context, obj T, id string) error
	// Delete deletes the resource. It is called again for as long as Observe still sees the resource.
	Delete(ctx context.Context, obj T, id string) error
}

// Observation is the state of an outside resource.
type Observation struct {
	// Exists says that the resource was found.
	Exists bool
	// UpToDate says that it matches the object's spec.
	UpToDate bool
	// Ready says that it can be used.
	Ready bool
}

// Object is an API object that keeps conditions in its status subresource.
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
	recordName string
	shared     bool // others may keep the same record, on other objects
}

// WithName is for one of several guards or reconcilers on a kind. Each name has its own annotations, finalizer and
// condition types. For "dns", they are quietwatch.dev/dns.external-name, quietwatch.dev/dns.external-resource,
// DnsReady, and so on. A name begins with a letter, ends with a letter or a digit, and has at most 40 letters, digits
// and dashes. Letter case and dashes do not tell two names apart.
//
// Never add or change the name of a guard or reconciler that has created resources. It would not see their records, and
// would create them again.
//
// Two of the same kind and name in one cluster are an error. If they never serve the same object, WithName("") lets
// them both keep the unnamed record.
//
// The unnamed deletion policy does not apply to a named record. Give each reconciler its own controller.
func WithName(name string) Option {
	return func(s *settings) { s.recordName, s.shared = name, name == "" }
}

// WithDeterministicExternalName says that Create is safe to repeat with the same attempt, and then returns the
// same id. That holds if the resource's name follows from the object, or if the attempt is used as an idempotency key.
func WithDeterministicExternalName() Option { return func(s *settings) { s.repeatable = true } }

// WithVisibilityLag sets how long a new resource may be invisible to Find and Observe. The default is 30s.
//
// It must also be longer than the slowest Create, or a resource may be created twice. If two replicas can
// run at once, double it: up to half of it may pass between storing an attempt and calling Create.
func WithVisibilityLag(d time.Duration) Option { return func(s *settings) { s.lag = d } }
