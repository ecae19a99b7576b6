package envtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/effect"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

const (
	// auditRequestTimeout bounds the audit's own requests, since its writes outlast its context.
	auditRequestTimeout = 30 * time.Second
	// auditGrace is how long a failed audit waits for the operator, before it restores an edit and again after.
	auditGrace = 3 * time.Second
)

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

	a := &auditor{tracker: o.tracker}
	if err := a.run(ctx, o, objects); err != nil {
		return Report{}, fmt.Errorf("envtest: Audit: %w", err)
	}
	return a.report, nil
}

type auditor struct {
	tracker  *settle.Tracker
	subjects []*auditSubject
	report   Report
	needed   []Finding // edits that woke a controller to some purpose
}

func (a *auditor) run(ctx context.Context, o *Operator, objects []client.Object) error {
	judge, err := o.newJudge()
	if err != nil {
		return err
	}
	if err := a.tracker.Settle(ctx); err != nil {
		return err
	}
	for i, obj := range objects {
		s, err := newAuditSubject(ctx, judge, o.Manager.GetScheme(), obj)
		if err != nil {
			return fmt.Errorf("object %d: %w", i+1, err)
		}
		if !slices.ContainsFunc(a.subjects, func(other *auditSubject) bool { return other.Finding == s.Finding }) {
			a.subjects = append(a.subjects, s)
		}
	}
	defer a.tracker.Audit(judge)()
	if err := a.findRestless(ctx); err != nil {
		return fmt.Errorf("before the first edit: %w", err)
	}
	for _, s := range a.subjects {
		current, err := s.get(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", s.object(), err)
		}
		for _, edit := range (edits.Plan{Typed: s.typed, Sibling: a.sibling}).List(current) {
			if err := a.try(ctx, s, edit, true); err != nil {
				return fmt.Errorf("%s of %s: %w", edit.Path, s.object(), err)
			}
		}
	}
	return nil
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

// sibling lets a reference to one audited object be pointed at another of its kind.
func (a *auditor) sibling(name string) string {
	for _, named := range a.subjects {
		for _, other := range a.subjects {
			if named.Object.Name == name && other.Object.Name != name && other.Kind == named.Kind {
				return other.Object.Name
			}
		}
	}
	return ""
}

// try makes the edit with the first value that the API server keeps, or with each that it offers instead.
func (a *auditor) try(ctx context.Context, s *auditSubject, edit edits.Edit, takeOffers bool) error {
	sent := false
	for _, value := range edit.Values {
		if err := ctx.Err(); err != nil {
			return err
		}
		before, after, err := s.edit(context.WithoutCancel(ctx), edit, value)
		switch {
		case errors.Is(err, errNothingToEdit):
			continue
		case err == nil:
			a.report.Tried++
			return a.follow(ctx, trial{auditSubject: s, edit: edit, before: before, after: after})
		case !isRefusal(err):
			if after != nil { // It may have been stored all the same.
				return errors.Join(withoutValues(err), a.abandon(ctx, trial{s, edit, before, after}))
			}
			return withoutValues(err)
		}
		sent = true
		if choices := edit.Choices(value, err); takeOffers && len(choices) > 1 {
			for _, choice := range choices {
				if err := a.try(ctx, s, choice, false); err != nil {
					return err
				}
			}
			return nil
		}
	}
	if sent {
		a.report.Tried++
		a.report.Refused++
	}
	return nil
}

// trial is an edit that has been made.
type trial struct {
	*auditSubject
	edit          edits.Edit
	before, after *unstructured.Unstructured
}

// follow judges an edit, and then its undoing, which is a change of the same field.
func (a *auditor) follow(ctx context.Context, t trial) error {
	woken, err := a.findMisses(ctx, t)
	if err != nil {
		return errors.Join(err, a.abandon(ctx, t))
	}
	a.noteWaste(t, woken)

	wrote, err := t.restore(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	if wrote {
		_, err = a.findMisses(ctx, t)
	}
	if err == nil {
		err = a.revive(ctx)
	}
	if err != nil {
		return errors.Join(err, a.abandon(ctx, t))
	}
	return nil
}

// abandon restores an edit although ctx may have ended, and the operator may never settle.
func (a *auditor) abandon(ctx context.Context, t trial) error {
	ctx = context.WithoutCancel(ctx)
	briefly := func(wait func(context.Context) error) {
		ctx, cancel := context.WithTimeout(ctx, auditGrace)
		defer cancel()
		_ = wait(ctx) // The audit has its error already.
	}
	briefly(a.tracker.Settle)
	_, err := t.restore(ctx)
	briefly(a.catchUp)
	for _, s := range a.subjects {
		_, failed := s.revive(ctx, s.original)
		err = errors.Join(err, failed)
	}
	return err
}

// revive brings back the audited objects that the operator deleted and did not make again.
func (a *auditor) revive(ctx context.Context) error {
	for _, s := range a.subjects {
		revived, err := s.revive(context.WithoutCancel(ctx), s.original)
		if revived && err == nil {
			err = a.catchUp(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
