package pacing

import "time"

// Policy holds the timing settings of one controller. A field that is zero gets its default value. A negative duration
// makes the builder return an error.
//
// If you set a minimum above the default maximum, the maximum is raised to match. If you set a maximum below the
// default minimum, the minimum is lowered to match.
type Policy struct {
	// MaxConcurrentReconciles is the number of workers. The default is the same as in controller-runtime.
	MaxConcurrentReconciles int
	// MinPollInterval is the first delay after a reconcile returns [Waiting]. The default is 1s.
	MinPollInterval time.Duration
	// PollInterval is the longest delay after a reconcile returns [Waiting]. The default is 30s.
	PollInterval time.Duration
	// DriftInterval is how long after a success the object is reconciled again, at low priority. By default, it is not.
	DriftInterval time.Duration
	// MinBackoff and MaxBackoff are the first and the longest delay after an error. The defaults are 5ms and 1000s, as in
	// controller-runtime.
	MinBackoff, MaxBackoff time.Duration
	// Debounce delays a reconcile for this long after the first event, so that later events share it. By default, there is
	// no delay.
	Debounce time.Duration
	// Jitter makes each poll earlier or later by up to this fraction of its interval. It must be below 1. The default is
	// 0.1, and a negative value turns jitter off.
	Jitter float64
	// Burst is how many times in a row one object may be reconciled without being slowed down. The default is 50, and a
	// negative value means no limit.
	Burst int
	// MinInterval is the time between the reconciles of an object that has used up its Burst. Events are delayed, but
	// never lost. The object regains one reconcile of its Burst in each such interval. The default is 1s.
	MinInterval time.Duration
	// AllowAnnotations lets an annotation on a For object pause that object or set its drift interval. They are
	// quietwatch.dev/paused and quietwatch.dev/drift-interval.
	AllowAnnotations bool
}
