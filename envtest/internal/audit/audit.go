package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

const (
	// progressInterval is how often a long audit logs how far it has got.
	progressInterval   = 10 * time.Second
	defaultEditTimeout = 20 * time.Second
)

// Options mirrors envtest.AuditOptions.
type Options struct {
	Skip, Accept []Match
	Deletions    bool
	EditTimeout  time.Duration
}

type auditor struct {
	Options
	tracker  *settle.Tracker
	cluster  *cluster
	subjects []*subject
	report   Report

	restless  []Finding                // what changes on every run, in the cluster's present state
	failing   sets.Set[settle.Request] // the requests that fail without any edit
	retrying  []settle.Request         // those that ask for a retry without any edit, so that it is only a poll
	usedSkips []Match
	findings  findings
	loggedAt  time.Time
}

// Run audits the objects. The caller holds the tracker's timers meanwhile. Beside an error, it returns what it has
// found so far, or nil if it has not begun.
func Run(
	ctx context.Context, tracker *settle.Tracker, judge *effect.Judge, scheme *runtime.Scheme, opts Options,
	objects []client.Object,
) (*Report, error) {
	a := &auditor{Options: opts, tracker: tracker, cluster: newCluster(tracker, judge), loggedAt: time.Now()}
	if err := a.prepare(ctx, scheme, objects); err != nil {
		return nil, err
	}
	err := a.run(ctx)
	if err != nil {
		a.report.Doubts = append(a.report.Doubts, "It stopped early, with an error.")
	} else if !a.findings.stopped() {
		a.noteUnused()
	}
	if unread := a.cluster.Unread(); unread != "" {
		a.report.Doubts = append(a.report.Doubts, fmt.Sprintf("It could not read a %s that the operator wrote. "+
			"Give NewOperator a config that may read everything, such as one from ConfigFor.", unread))
	}
	a.findings.fill(&a.report, a.Accept)
	return &a.report, err
}

func (a *auditor) prepare(ctx context.Context, scheme *runtime.Scheme, objects []client.Object) error {
	err := errors.Join(checkMatches("Skip", a.Skip, nil), CheckAccept(a.Accept, a.tracker.Controllers()))
	if err != nil {
		return err
	}
	if a.EditTimeout = cmp.Or(a.EditTimeout, defaultEditTimeout); a.EditTimeout < time.Second {
		return fmt.Errorf("an EditTimeout of %s is too short: give it a unit, as in time.Minute", a.EditTimeout)
	}
	if err := a.tracker.Settle(ctx); err != nil {
		return err
	}
	for i, obj := range objects {
		s, err := newSubject(ctx, a.cluster, scheme, obj)
		if err != nil {
			return fmt.Errorf("object %d: %w", i+1, err)
		}
		if !slices.ContainsFunc(a.subjects, func(other *subject) bool { return other.Ref == s.Ref }) {
			a.subjects = append(a.subjects, s)
		}
	}
	return nil
}

func (a *auditor) run(ctx context.Context) error {
	defer a.tracker.Record(settle.Recording{Judge: a.cluster.judge, Unpaced: true, Audit: true, OnWrite: a.cluster.Note})()
	for _, s := range a.subjects {
		a.report.Unaudited = append(a.report.Unaudited, s.finding("", ""))
	}
	limited, cancel := a.limit(ctx)
	defer cancel()
	if err := a.findBaseline(limited); err != nil && !a.noteSlow(limited, nil) {
		return fmt.Errorf("before the first edit: %w", err)
	}
	for _, s := range a.subjects {
		if err := a.audit(ctx, s); err != nil || a.findings.stopped() {
			return err
		}
		a.report.Unaudited = a.report.Unaudited[1:]
	}
	return nil
}

func (a *auditor) audit(ctx context.Context, s *subject) error {
	current, err := s.get(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	list := edits.Plan{Typed: s.typed, Sibling: a.sibling}.List(current)
	for n, edit := range list {
		if a.findings.stopped() {
			return nil
		}
		if time.Since(a.loggedAt) >= progressInterval {
			a.loggedAt = time.Now()
			log.FromContext(ctx).Info("The audit is running", "object", s.String(), "edit", n+1, "of", len(list),
				"objectsLeft", len(a.subjects)-1-slices.Index(a.subjects, s))
		}
		if a.skips(func(m Match) bool { return m.skips(s, edit) }) || s.isImmutable(edit) {
			continue
		}
		if err := a.tryValues(ctx, s, edit, true); err != nil {
			return fmt.Errorf("%s of %s: %w", edit.Path, s, err)
		}
	}
	if !a.Deletions || a.findings.stopped() || a.skips(func(m Match) bool { return m.covers(s.finding("", "")) }) ||
		!canBeCreatedAgain(current) {
		return nil
	}
	if err := a.try(ctx, &deletion{subject: s}); isRefusal(err) {
		a.refused(ctx, s, "")
	} else if err != nil {
		return fmt.Errorf("the deletion of %s: %w", s, err)
	}
	return nil
}

func (a *auditor) skips(matches func(Match) bool) (skipped bool) {
	for _, m := range a.Skip {
		if matches(m) {
			add(&a.usedSkips, m)
			skipped = true
		}
	}
	return skipped
}

// noteUnused names the entries that matched nothing, since that may be a misspelling.
func (a *auditor) noteUnused() {
	for i, m := range a.Skip {
		if !slices.Contains(a.usedSkips, m) {
			a.report.Unused = append(a.report.Unused, fmt.Sprintf("Skip[%d]", i))
		}
	}
	for i, m := range a.Accept {
		if !slices.ContainsFunc(a.findings.evidence, m.accepts) {
			a.report.Unused = append(a.report.Unused, fmt.Sprintf("Accept[%d]", i))
		}
	}
}

// sibling lets a reference to one audited object be pointed at another of its kind.
func (a *auditor) sibling(name string) string {
	var names []string
	for _, named := range a.subjects {
		for _, other := range a.subjects {
			if named.Key.Name == name && other.Key.Name != name && other.Kind == named.Kind {
				names = append(names, other.Key.Name)
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// tryValues makes the edit with the first value that the API server keeps, or with each that it offers instead.
func (a *auditor) tryValues(ctx context.Context, s *subject, edit edits.Edit, takeOffers bool) error {
	sent := false
	for _, value := range edit.Values {
		err := a.try(ctx, &fieldEdit{subject: s, edit: edit, value: value})
		if errors.Is(err, errNothingToEdit) {
			continue
		}
		if !isRefusal(err) {
			return err
		}
		if field, immutable := edit.Immutable(err); immutable {
			s.immutable = append(s.immutable, field)
			path := field.Path.Whole().String()
			a.report.RefusedAt = slices.DeleteFunc(a.report.RefusedAt, func(f Finding) bool {
				return f == s.finding("", f.Path) && Below(f.Path, path)
			})
			a.refused(ctx, s, path)
			return nil
		}
		if choices := edit.Choices(value, err); takeOffers && len(choices) > 1 {
			for _, choice := range choices {
				if err := a.tryValues(ctx, s, choice, false); err != nil || a.findings.stopped() {
					return err
				}
			}
			return nil
		}
		sent = true
	}
	if sent {
		a.refused(ctx, s, edit.Path.String())
	}
	return nil
}

func (a *auditor) refused(ctx context.Context, s *subject, path string) {
	log.FromContext(ctx).V(1).Info("The API server refused an edit of the audit", "object", s.String(), "path", path)
	a.report.Tried++
	a.report.Refused++
	add(&a.report.RefusedAt, s.finding("", path))
}

func add[T comparable](list *[]T, items ...T) {
	for _, item := range items {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
}
