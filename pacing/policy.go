package pacing

import "time"

// Policy is one controller's pace. A zero field takes its default.
type Policy struct {
	// MaxConcurrentReconciles is the number of workers. The default is upstream's.
	MaxConcurrentReconciles int
	// MinPollInterval is the first pause while [Waiting]. The default is 1s.
	MinPollInterval time.Duration
	// PollInterval is the longest pause while Waiting. The default is 30s.
	PollInterval time.Duration
	// DriftInterval is when to look again after a success, at low priority. The default is never.
	DriftInterval time.Duration
	// MinBackoff and MaxBackoff bound the pause after an error. The defaults are upstream's, 5ms and 1000s.
	MinBackoff, MaxBackoff time.Duration
	// Debounce gathers events for this long from the first. The default is not to.
	Debounce time.Duration
	// Jitter moves each poll by up to this share of its interval, either way. It is below 1. The default is 0.1,
	// and a negative one is none.
	Jitter float64
	// Burst is how many times one object may run at full pace. The default is 50, and a negative one is no limit.
	Burst int
	// MinInterval is how often an object runs once it is past Burst. Each such interval also gives one run back.
	// The default is 1s.
	MinInterval time.Duration
	// AllowAnnotations lets objects pause themselves and set their own drift interval.
	AllowAnnotations bool
}
