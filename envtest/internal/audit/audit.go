// Package audit edits objects one field at a time, to find the changes that an operator misses.
package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// gracePeriod is how long a failed audit waits for the operator, before it restores an edit and again after.
const gracePeriod = 3 * time.Second

// Report mirrors envtest.Report, which documents it.
type Report struct {
	Tried, Refused           int
	Missed, Wasted, Restless []Finding
}

// Finding mirrors envtest.Finding.
type Finding struct {
	Controller string
	Kind       schema.GroupVersionKind
	Object     client.ObjectKey
	Path       string
}

func (f Finding) object() string {
	return f.Kind.Kind + " " + strings.TrimPrefix(f.Object.String(), "/")
}

// Run audits the objects. The caller holds the tracker's timers meanwhile.
func Run(
	ctx context.Context, tracker *settle.Tracker, judge *effect.Judge, scheme *runtime.Scheme, objects []client.Object,
) (Report, error) {
	a := &auditor{tracker: tracker}
	err := a.run(ctx, judge, scheme, objects)
	return a.report, err
}

type auditor struct {
	tracker  *settle.Tracker
	subjects []*subject
	report   Report
	needed   []Finding // edits that woke a controller to some purpose
}

func (a *auditor) run(ctx context.Context, judge *effect.Judge, scheme *runtime.Scheme, objects []client.Object) error {
	if err := a.tracker.Settle(ctx); err != nil {
		return err
	}
	for i, obj := range objects {
		s, err := newSubject(ctx, judge, scheme, obj)
		if err != nil {
			return fmt.Errorf("object %d: %w", i+1, err)
		}
		if !slices.ContainsFunc(a.subjects, func(other *subject) bool { return other.Finding == s.Finding }) {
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
func (a *auditor) try(ctx context.Context, s *subject, edit edits.Edit, takeOffers bool) error {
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
			return a.follow(ctx, trial{subject: s, edit: edit, before: before, after: after})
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
	*subject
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
		ctx, cancel := context.WithTimeout(ctx, gracePeriod)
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
