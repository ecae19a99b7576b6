package envtest

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

// linesShown bounds a failure message.
const linesShown = 50

// Activity is what an operator did in one [Operator.During] or [Operator.Advance].
type Activity struct {
	// Reconciles are in the order in which they began.
	Reconciles []Reconcile
	// Changes are what those reconciles really changed in the cluster. A write that the API server refused, that
	// changed nothing, or that changed only noise such as a condition's timestamp, is not among them. Nor are Events.
	Changes []Change

	controllers []string // those that stayed asleep too
}

// Reconcile is one call of a reconciler.
type Reconcile struct {
	Controller string
	Key        client.ObjectKey
	Result     reconcile.Result
	Err        error
	// Writes counts the write requests sent with its context, whether or not they succeeded or changed anything.
	Writes int
}

// Change is one field that a reconcile changed, or one object that it created or deleted.
type Change struct {
	Controller string
	// Key is the request that was being reconciled.
	Key client.ObjectKey
	// Kind and Object name the object that changed.
	Kind   schema.GroupVersionKind
	Object client.ObjectKey
	// Path is the field, such as spec.replicas. It is empty if the object came or went.
	Path string
}

func newActivity(outcomes []settle.Outcome, controllers []string) Activity {
	activity := Activity{controllers: controllers}
	for _, outcome := range outcomes {
		activity.Reconciles = append(activity.Reconciles, Reconcile(outcome.Run))
		for _, change := range outcome.Changes() {
			activity.Changes = append(activity.Changes, Change(change))
		}
	}
	return activity
}

// of returns what the named controllers did, or what all did if none is named.
func (a Activity) of(names []string) (Activity, error) {
	if len(names) == 0 {
		return a, nil
	}
	known := sets.New(a.controllers...)
	for _, run := range a.Reconciles {
		known.Insert(run.Controller)
	}
	wanted := sets.New[string]()
	for _, name := range names {
		if known.Has(name) {
			wanted.Insert(name)
			continue
		}
		alike := slices.DeleteFunc(sets.List(known), func(other string) bool {
			return !strings.EqualFold(other, strings.TrimSpace(name))
		})
		if len(alike) == 0 {
			return Activity{}, fmt.Errorf("no controller is named %q: the operator has %q", name, sets.List(known))
		}
		wanted.Insert(alike...)
	}
	a.Reconciles = slices.DeleteFunc(slices.Clone(a.Reconciles), func(r Reconcile) bool {
		return !wanted.Has(r.Controller)
	})
	a.Changes = slices.DeleteFunc(slices.Clone(a.Changes), func(c Change) bool { return !wanted.Has(c.Controller) })
	return a, nil
}

// String lists what ran and what changed.
func (a Activity) String() string {
	if len(a.Reconciles) == 0 {
		return "Nothing ran."
	}
	text := "What ran:" + tally(a.Reconciles, Reconcile.describe)
	if len(a.Changes) > 0 {
		text += "\nWhat changed:" + tally(a.Changes, Change.describe)
	}
	return text
}

// tally puts equal descriptions on one line.
func tally[T any](items []T, describe func(T) string) (text string) {
	var lines []string
	counts := map[string]int{}
	for _, item := range items {
		line := describe(item)
		if counts[line]++; counts[line] == 1 {
			lines = append(lines, line)
		}
	}
	for _, line := range lines[:min(len(lines), linesShown)] {
		text += "\n    " + line
		if counts[line] > 1 {
			text += fmt.Sprintf(" (%d times)", counts[line])
		}
	}
	if more := len(lines) - linesShown; more > 0 {
		text += fmt.Sprintf("\n    and %d more", more)
	}
	return text
}

func (c Change) describe() string {
	what := c.Kind.Kind + " " + describeKey(c.Object)
	if c.Path == "" {
		return fmt.Sprintf("%q created or deleted %s", c.Controller, what)
	}
	return fmt.Sprintf("%q changed %s of %s", c.Controller, c.Path, what)
}

func (r Reconcile) describe() string {
	line := fmt.Sprintf("%q for %s", r.Controller, describeKey(r.Key))
	if r.Writes > 0 {
		line += fmt.Sprintf(", writes: %d", r.Writes)
	}
	switch {
	case r.Err != nil:
		line += fmt.Sprintf(", failed: %q", r.Err.Error())
	case r.Result.RequeueAfter > 0:
		line += fmt.Sprintf(", requeued after %s", r.Result.RequeueAfter)
	case r.requeued():
		line += ", requeued"
	}
	return line
}

func (r Reconcile) requeued() bool { return settle.Run(r).Requeued() }

func describeKey(key client.ObjectKey) string { return audit.KeyText(key) }
