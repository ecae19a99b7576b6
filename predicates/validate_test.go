package predicates_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	. "github.com/quietwatch/quietwatch/predicates"
)

type checked interface {
	predicate.Predicate
	Validate(client.Object) error
}

func TestAMistakeIsReportedAndPassesEverything(t *testing.T) {
	forPods := func() Scope { return Satisfying(func(*corev1.Pod) bool { return false }) }
	const wrongType = "takes *v1.Pod, but the object is a *testapi.Widget"
	for _, c := range []struct {
		rule checked
		want string
	}{
		{PathChanged("spec..size"), `path "spec..size": a field name is missing`},
		{PathChanged("spec.szie"), `testapi.Spec has no field "szie" (did you mean "size"?)`},
		{PathChanged("spec.refs.name"), "spec.refs is a list (write spec.refs[*])"},
		{PathChanged(), "names no path"},
		{LifecycleOnly().Ignoring("spec.refs["), "a [ is not closed"},
		{LifecycleOnly().Ignoring("staus"), `did you mean "status"?`},
		{PathChanged("spek").Ignoring("status"), `did you mean "spec"?`},
		{FieldChanged(func(*corev1.Pod) int { return 0 }), wrongType},
		{FeatureFlagChanged((*corev1.Pod).GetLabels), wrongType},
		{forPods(), wrongType},
		{Named("b").And(forPods()), wrongType},
		{forPods().When(LifecycleOnly()), wrongType},
		{FieldChanged[*widget, int](nil), "its function is nil"},
		{Labeled(nil), "the selector is nil"},
		{Named("prod/a"), "pass a namespace to InNamespace"},
		{Named("web-*"), "not one exact name"},
		{InNamespace("a,b"), "not one exact name"},
		{LabelChanged("team=blue"), "is not a key"},
		{AnnotationChanged("a, b"), "is not a key"},
		{LabelChanged(" "), "a key is empty"},
		{AnnotationChanged("*.com/note"), "a * is allowed only at the end"},
		{ConditionChanged(""), "not a condition type"},
		{ConditionChanged("*"), "not a condition type"},
		{ConditionChanged("Ready,Synced"), "not a condition type"},
		{AnyOf(), "no change is named"},
		{AnyOf(LifecycleOnly(), nil), "a predicate is nil"},
		{AnyOf(LifecycleOnly(), Named("b")), `Named("b") is a Scope`},
		{Named("b").When(ptr.To(Named("c"))), `Named("c") is a Scope`},
	} {
		t.Run(fmt.Sprint(c.rule), func(t *testing.T) {
			before, after := edited()
			if err := c.rule.Validate(after); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %s", err, c.want)
			}
			lines := logsOf(func() {
				if !passes(c.rule, before, after) || objectEvents(c.rule, client.Object(after)) != allPass {
					t.Error("dropped an event")
				}
			})
			if len(lines) != 1 || !strings.Contains(lines[0], strings.ReplaceAll(c.want, `"`, `\"`)) {
				t.Errorf("want the cause logged once, got %q", lines)
			}
		})
	}
}

func TestValidateKnowsWhatEachFormCanTell(t *testing.T) {
	for name, as := range allForms {
		obj := as(newWidget())
		for _, rule := range everyRule() {
			if err := rule.Validate(obj); err != nil {
				t.Errorf("%s, %s: %v", rule, name, err)
			}
		}
		if PathChanged("metadata.lables").Validate(obj) == nil {
			t.Errorf("%s: a misspelt path in metadata was accepted", name)
		}
		if err := PathChanged("spec.szie").Validate(obj); (err != nil) != (name == "typed") {
			t.Errorf("%s: a misspelt path in spec: %v", name, err)
		}
	}
	if ConditionChanged().Validate(&corev1.Secret{}) == nil || LifecycleOnly().Validate(nil) == nil {
		t.Error("a kind with no conditions, or a nil object, was accepted")
	}
}

func TestAPanicWakesAndIsLoggedOnceWithoutItsValue(t *testing.T) {
	explode := func(client.Object) bool { panic("hunter2") }
	for _, rule := range []predicate.Predicate{
		FieldChanged(explode), Satisfying(explode), Satisfying(explode).When(LifecycleOnly()),
		FeatureFlagChanged(func(*widget) map[string]bool { panic("hunter2") }),
		AnyOf(LifecycleOnly(), predicate.NewPredicateFuncs(explode)),
	} {
		before, after := edited()
		lines := logsOf(func() {
			if !passes(rule, before, after) || !passes(rule, after, before) ||
				objectEvents(rule, client.Object(after)) != allPass {
				t.Errorf("%s dropped an event", rule)
			}
		})
		if len(lines) != 1 || !strings.Contains(lines[0], "panicked") || strings.Contains(lines[0], "hunter2") {
			t.Errorf("%s logged %q", rule, lines)
		}
	}
}

func TestString(t *testing.T) {
	inProd := Named("a").And(InNamespace("prod"))
	for want, rule := range map[string]fmt.Stringer{
		`every event`:                                   Change{},
		`every object`:                                  Scope{},
		`ConditionChanged("A", "B")`:                    ConditionChanged("A", "B"),
		`FeatureFlagChanged("dns.*")`:                   FeatureFlagChanged(flagsOf, "dns.*"),
		`FieldChanged(func(*testapi.Widget) int64)`:     FieldChanged(sizeOf),
		`AnyOf(LabelChanged(), StatusChanged())`:        AnyOf(LabelChanged(), StatusChanged()),
		`PathChanged("spec").Ignoring("spec.size")`:     PathChanged("spec").Ignoring("spec.size"),
		`Named("a").And(InNamespace("prod"))`:           inProd,
		`Labeled("tier=web").Or(Named("a"))`:            tier("web").Or(Named("a")),
		`Labeled("tier=web").When(GenerationChanged())`: tier("web").When(GenerationChanged()),
	} {
		if got := rule.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
