package builder

import (
	"cmp"
	"errors"

	"k8s.io/utils/ptr"

	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/pacing"
)

// WithPacing sets when the controller looks again. Even an empty policy adds jitter, retries optimistic-lock
// conflicts quietly and damps hot loops.
//
// Where WithOptions sets the workers differently, or a rate limiter beside the policy's backoff, Build fails.
func (b *Builder) WithPacing(policy pacing.Policy) *Builder {
	if b.policy != nil {
		return b.fail("WithPacing is called twice (merge the policies)")
	}
	b.policy = ptr.To(pace.Policy(policy))
	return b
}

// WithOverrides lets the entries that match the controller's name replace values of its policy. It turns pacing
// on, as WithPacing does.
func (b *Builder) WithOverrides(overrides *pacing.Overrides) *Builder {
	if overrides == nil || b.overrides != nil {
		return b.fail("WithOverrides takes one *pacing.Overrides that is not nil")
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
		p.fail(errors.New("AllowAnnotations needs For, whose objects carry them"))
	}
	if drift := p.pacing.DriftInterval; drift > 0 && drift < pace.ShortestDrift {
		p.warn("the drift interval is %s, so every object is reconciled almost without a pause. Check the unit", drift)
	}
	workers := cmp.Or(b.kindConcurrency(p), b.mgr.GetControllerOptions().MaxConcurrentReconciles, 1)
	p.extras = append(p.extras, p.pacing.Describe(workers)...)
}
