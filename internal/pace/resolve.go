package pace

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Resolved is the values in force for one controller, and where each came from.
type Resolved struct {
	Policy
	origins map[*setting]origin // none for a default
}

type origin struct {
	name  string
	entry *entry // nil unless it is an override
}

const (
	fromPolicy  = "WithPacing"
	fromOptions = "WithOptions"
)

// Resolve applies a controller's overrides, which may be nil, to its policy.
func Resolve(name string, policy Policy, overrides *Overrides, options controller.Options) (*Resolved, error) {
	var errs []error
	for _, s := range settings {
		turnedOff := s == burst && policy.Burst < 0 || s == jitter && policy.Jitter < 0
		if s.isSet(&policy) && !turnedOff {
			if err := s.parse(&Policy{}, s.text(&policy)); errors.Is(err, errNotPositive) {
				errs = append(errs, fmt.Errorf("%s: %s is negative (leave it zero for the default)", fromPolicy, s.name))
			} else if err != nil {
				errs = append(errs, fmt.Errorf("%s: %s: %w", fromPolicy, s.name, cmp.Or(errors.Unwrap(err), err)))
			}
		}
	}
	own, asked := options.MaxConcurrentReconciles, policy.MaxConcurrentReconciles
	if own > 0 && asked > 0 && own != asked {
		errs = append(errs, fmt.Errorf("%s asks for %d workers and %s for %d (remove one of them)",
			fromOptions, own, fromPolicy, asked))
	}
	r, err := resolve(policy, overrides.matching(name))
	if _, set := r.origins[workers]; !set && options.MaxConcurrentReconciles > 0 {
		r.MaxConcurrentReconciles, r.origins[workers] = options.MaxConcurrentReconciles, origin{name: fromOptions}
	}
	for _, s := range []*setting{minBackoff, maxBackoff} {
		if options.RateLimiter == nil {
			break
		}
		// An override with a pattern is ignored for a controller that has its own rate limiter.
		if o, set := r.origins[s]; s.isSet(&policy) || set && o.entry.exact() {
			errs = append(errs, fmt.Errorf("%s sets a RateLimiter and %s sets %s (remove one of them)",
				fromOptions, o.name, s.name))
		}
		r.origins[s] = origin{name: fromOptions}
	}
	return r, errors.Join(append(errs, err)...)
}

func resolve(policy Policy, entries []entry) (*Resolved, error) {
	r := &Resolved{Policy: defaults, origins: map[*setting]origin{}}
	for _, s := range settings {
		if s.isSet(&policy) {
			s.copy(&r.Policy, &policy)
			r.origins[s] = origin{name: fromPolicy}
		}
	}
	for _, e := range entries {
		e.setting.copy(&r.Policy, &e.value)
		r.origins[e.setting] = origin{name: fmt.Sprintf("override %q", e.text), entry: &e}
	}
	for _, b := range bounds {
		low, lowSet := r.origins[b.low]
		high, highSet := r.origins[b.high]
		if lowSet && highSet && b.inverted(&r.Policy) {
			return r, fmt.Errorf("%s of %s, from %s, is above %s of %s, from %s (lower the minimum or raise the maximum)",
				b.low.name, b.low.show(&r.Policy), low.name, b.high.name, b.high.show(&r.Policy), high.name)
		}
		if b.inverted(&r.Policy) { // Move the default to match the bound that was set.
			stated, yielding := b.low, b.high
			if highSet {
				stated, yielding = b.high, b.low
			}
			_ = yielding.parse(&r.Policy, stated.text(&r.Policy)) // It has been parsed or checked before.
		}
	}
	return r, nil
}

// Apply sets the options that controller-runtime's controller implements itself.
func (r *Resolved) Apply(options *controller.Options) {
	options.MaxConcurrentReconciles = cmp.Or(r.MaxConcurrentReconciles, options.MaxConcurrentReconciles)
	_, low := r.origins[minBackoff]
	_, high := r.origins[maxBackoff]
	if options.RateLimiter == nil && (low || high) {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](
			r.MinBackoff, r.MaxBackoff)
	}
}

// Describe returns a line for each setting. Workers is how many run unless a setting says otherwise.
func (r *Resolved) Describe(defaultWorkers int) (lines []string) {
	shown := r.Policy
	shown.MaxConcurrentReconciles = cmp.Or(shown.MaxConcurrentReconciles, defaultWorkers)
	for _, s := range settings {
		value, from := s.show(&shown), cmp.Or(r.origins[s].name, "default")
		if from == fromOptions && s != workers {
			value = "the RateLimiter's"
		}
		lines = append(lines, fmt.Sprintf("pacing %s: %s (%s)", s.name, value, from))
	}
	return lines
}
