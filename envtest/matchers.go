package envtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/gomega/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BeQuiet matches an [Activity] in which none of the controllers ran. If you name no controller, it looks at all of
// them.
//
// Here and in the other matchers, a name that no controller has is an error, under NotTo as well.
func BeQuiet(controllers ...string) types.GomegaMatcher {
	return &matcher{
		controllers: controllers,
		holds:       func(a Activity) bool { return len(a.Reconciles) == 0 },
		claim:       subject("every", "each", controllers) + " to stay quiet",
		opposite:    subject("some", "one", controllers) + " to run",
	}
}

// HaveRequeued matches an [Activity] in which any of the controllers returned a result that asks for another
// run. If you name no controller, it looks at all of them.
//
// A retry after an error does not count.
func HaveRequeued(controllers ...string) types.GomegaMatcher {
	return anyRun(controllers, "requeue", Reconcile.requeued)
}

// HaveWritten matches an [Activity] in which any of the controllers sent a write request. If you name none, it
// looks at all.
//
// It sees requests that carry the reconcile's context, from clients built on the manager's config.
func HaveWritten(controllers ...string) types.GomegaMatcher {
	return anyRun(controllers, "write", func(run Reconcile) bool { return run.Writes > 0 })
}

// HaveChanged matches an [Activity] in which any of the controllers really changed something in the cluster. With
// none named, it looks at all.
//
// Use NotTo(HaveChanged()) to show that a reconcile is idempotent. Unlike [HaveWritten], it does not count a write
// that changes nothing.
func HaveChanged(controllers ...string) types.GomegaMatcher {
	m := anyRun(controllers, "change something", nil)
	m.holds = func(a Activity) bool { return len(a.Changes) > 0 }
	return m
}

// HaveFailed matches an [Activity] in which any of the controllers returned an error or panicked, even if a retry then
// succeeded. If you name no controller, it looks at all of them.
func HaveFailed(controllers ...string) types.GomegaMatcher {
	return anyRun(controllers, "fail", func(run Reconcile) bool { return run.Err != nil })
}

// HaveReconciled matches an [Activity] in which the controller ran at least once for each key, or, with no keys,
// at all. It may have run for other keys too.
//
// Under NotTo, it passes if any one key did not run. So give each key that must not run an assertion of its own.
func HaveReconciled(controller string, keys ...client.ObjectKey) types.GomegaMatcher {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = describeKey(key)
	}
	action := "to run"
	if len(keys) > 0 {
		action = "to reconcile " + strings.Join(names, " and ")
	}
	return &matcher{
		controllers: []string{controller},
		holds: func(a Activity) bool {
			runs := a.Reconciles
			missed := func(key client.ObjectKey) bool {
				return !slices.ContainsFunc(runs, func(run Reconcile) bool { return run.Key == key })
			}
			return len(runs) > 0 && !slices.ContainsFunc(keys, missed)
		},
		claim:    fmt.Sprintf("controller %q %s", controller, action),
		opposite: fmt.Sprintf("controller %q not %s", controller, action),
	}
}

func anyRun(controllers []string, verb string, did func(Reconcile) bool) *matcher {
	return &matcher{
		controllers: controllers,
		holds:       func(a Activity) bool { return slices.ContainsFunc(a.Reconciles, did) },
		claim:       subject("some", "one", controllers) + " to " + verb,
		opposite:    subject("every", "each", controllers) + " not to " + verb,
	}
}

func subject(ofAll, ofSeveral string, controllers []string) string {
	switch len(controllers) {
	case 0:
		return ofAll + " controller"
	case 1:
		return fmt.Sprintf("controller %q", controllers[0])
	default:
		return fmt.Sprintf("%s of the controllers %q", ofSeveral, controllers)
	}
}

type matcher struct {
	controllers     []string
	holds           func(Activity) bool
	claim, opposite string
}

func (m *matcher) Match(actual any) (bool, error) {
	activity, ok := actual.(Activity)
	if !ok {
		return false, fmt.Errorf("envtest: this matcher takes the Activity that During returns, not %T", actual)
	}
	activity, err := activity.of(m.controllers)
	if err != nil {
		return false, fmt.Errorf("envtest: %w", err)
	}
	return m.holds(activity), nil
}

func (m *matcher) FailureMessage(actual any) string        { return failure(m.claim, actual) }
func (m *matcher) NegatedFailureMessage(actual any) string { return failure(m.opposite, actual) }

func failure(expected string, actual any) string {
	activity, _ := actual.(Activity)
	return fmt.Sprintf("Expected %s. %s", expected, activity.String())
}
