package builder

import (
	"cmp"
	"errors"

	"k8s.io/utils/ptr"

	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/pacing"
)

// WithPacing sets when the controller reconciles an object again. Even an empty policy adds jitter to polls, retries
// optimistic-lock conflicts without logging an error at first, and slows down hot loops.
//
// Build fails if WithOptions and the policy set different numbers of workers, or if WithOptions sets a rate limiter and
// the policy sets a backoff.
func (b *Builder) WithPacing(policy pacing.Policy) *Builder {
	if b.policy != nil {
		return b.fail("WithPacing is called twice (merge the policies)")
	}
	b.policy = ptr.To(pace.Policy(policy))
	return b
}

// WithOverrides applies the entries of overrides that match the controller's name. They replace the values in its
// policy. Like [Builder.WithPacing], it turns pacing on.
func (b *Builder) WithOverrides(overrides *pacing.Overrides) *Builder {
	if overrides == nil || b.overrides != nil {
		return b.fail("WithOverrides is called twice or with nil (call it once, with a *pacing.Overrides)")
	}
	b.overrides = (*pace.Overrides)(overrides)
	return b
}

func (b *Builder) planPacing(p *plan) {
	if b.policy == nil && b.overrides == nil {
		return
	}
	policy := *cmp.Or(b.policy, &pace.Policy{})
	var err error
	if p.pacing, err = pace.Resolve(p.name, policy, b.overrides, b.options); err != nil {
		p.fail(err)
	}
	if policy.AllowAnnotations && b.primary == nil {
		p.fail(errors.New("AllowAnnotations needs For, because the annotations are read from the For object (call For)"))
	}
	if drift := p.pacing.DriftInterval; drift > 0 && drift < pace.ShortestDrift {
		p.warn("the drift interval is %s, so every object is reconciled almost without a pause. Check the unit", drift)
	}
	workers := cmp.Or(b.kindConcurrency(p), b.mgr.GetControllerOptions().MaxConcurrentReconciles, 1)
	p.extras = append(p.extras, p.pacing.Describe(workers)...)
}
