package envtest

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

// linesShown bounds a failure message.
const linesShown = 50

// Activity is what an operator did in one [Operator.During].
type Activity struct {
	// Reconciles are in the order in which they began.
	Reconciles []Reconcile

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

func newActivity(runs []settle.Run, controllers []string) Activity {
	activity := Activity{controllers: controllers}
	for _, run := range runs {
		activity.Reconciles = append(activity.Reconciles, Reconcile(run))
	}
	return activity
}

// of returns the reconciles of the named controllers, or of all if none is named.
func (a Activity) of(names []string) ([]Reconcile, error) {
	if len(names) == 0 {
		return a.Reconciles, nil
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
			return nil, fmt.Errorf("no controller is named %q: the operator has %q", name, sets.List(known))
		}
		wanted.Insert(alike...)
	}
	unwanted := func(run Reconcile) bool { return !wanted.Has(run.Controller) }
	return slices.DeleteFunc(slices.Clone(a.Reconciles), unwanted), nil
}

// describe lists who ran for what, with like reconciles on one line.
func (a Activity) describe() string {
	if len(a.Reconciles) == 0 {
		return "Nothing ran."
	}
	var lines []string
	counts := map[string]int{}
	for _, run := range a.Reconciles {
		line := run.describe()
		if counts[line]++; counts[line] == 1 {
			lines = append(lines, line)
		}
	}
	text := "What ran:"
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

func describeKey(key client.ObjectKey) string { return strings.TrimPrefix(key.String(), "/") }
