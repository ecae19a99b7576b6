package envtest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// auditRequestTimeout bounds the audit's own requests, since its writes outlast its context.
const auditRequestTimeout = 30 * time.Second

// Audit looks for missing watches. It edits one field of the objects at a time, lets the operator settle, and then
// forces a reconcile of every request that has ever run. If that changes anything in the cluster, a watch is
// missing. Each edit is restored, also on an error or when ctx ends. Requeues are held, and pacing does not delay.
//
// The objects must exist. Only their kinds and names are used, so read them again before you update them. Fields
// that are not set are not edited, and effects outside the cluster are not seen. Edits are sent with the config
// given to [NewOperator], less its impersonation.
func (o *Operator) Audit(ctx context.Context, objects ...client.Object) (Report, error) {
	switch {
	case len(objects) == 0:
		return Report{}, errors.New("envtest: Audit: no objects: pass those that the operator reads and writes")
	case o.cancelFunc() == nil:
		return Report{}, errors.New("envtest: Audit: the operator is not running: call Start first")
	case !o.step.TryLock():
		return Report{}, errors.New("envtest: Audit: a During or an Audit is under way: take one step at a time")
	}
	defer o.step.Unlock()
	defer o.tracker.Hold()()

	judge, err := o.newJudge()
	if err != nil {
		return Report{}, fmt.Errorf("envtest: Audit: %w", err)
	}
	found, err := audit.Run(ctx, o.tracker, judge, o.Manager.GetScheme(), objects)
	if err != nil {
		return Report{}, fmt.Errorf("envtest: Audit: %w", err)
	}
	return Report{
		Tried: found.Tried, Refused: found.Refused,
		Missed: findings(found.Missed), Wasted: findings(found.Wasted), Restless: findings(found.Restless),
	}, nil
}

func findings(found []audit.Finding) (public []Finding) {
	for _, finding := range found {
		public = append(public, Finding(finding))
	}
	return public
}

func (o *Operator) newJudge() (*effect.Judge, error) {
	cfg := rest.CopyConfig(o.config)
	cfg.Impersonate = rest.ImpersonationConfig{} // An operator's role seldom lets it edit its own input.
	cfg.QPS, cfg.RateLimiter, cfg.Timeout = -1, nil, auditRequestTimeout
	cfg.WarningHandler, cfg.WarningHandlerWithContext = nil, rest.NoWarnings{} // They may quote values.
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	live, err := dynamic.NewForConfig(cfg)
	return &effect.Judge{Host: server.Host, Client: live, Mapper: o.Manager.GetRESTMapper()}, err
}
