package builder

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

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
	workers := cmp.Or(b.kindConcurrency(p), b.mgr.GetControllerOptions().MaxConcurrentReconciles, 1)
	p.extras = append(p.extras, p.pacing.Describe(workers)...)
}

func (b *Builder) newPacer(p *plan) *pace.Pacer {
	pacer := pace.New(p.pacing)
	if p.primary != nil {
		pacer.Object = func(ctx context.Context, request reconcile.Request) client.Object {
			return p.primary.lookUp(ctx, request.NamespacedName)
		}
	}
	if pacer.AllowAnnotations {
		recorder := b.mgr.GetEventRecorder("quietwatch")
		pacer.Warn = func(obj client.Object, note string) {
			recorder.Eventf(obj, nil, corev1.EventTypeWarning, "InvalidAnnotation", "Reconcile", "%s", note)
		}
	}
	return pacer
}

// overridesCheck stops the manager's start, leader or not, if an override has found no controller.
type overridesCheck struct{ *pace.Overrides }

func (c overridesCheck) Start(context.Context) error { return c.Unmatched() }
func (overridesCheck) NeedLeaderElection() bool      { return false }
