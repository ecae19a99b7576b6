package predicates_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/quietwatch/quietwatch/predicates"
)

func tier(name string) Scope { return Labeled(labels.SelectorFromSet(labels.Set{"tier": name})) }

func TestWhatAScopeHolds(t *testing.T) {
	isA := Satisfying(func(obj client.Object) bool { return obj.GetName() == "a" })
	isB := Satisfying(func(obj client.Object) bool { return obj.GetName() == "b" })
	for want, scopes := range map[[4]bool][]Scope{
		allPass: {
			{}, Named(), Named("b", "a"), Named(" A "), InNamespace(), InNamespace(""), InNamespace("prod"),
			tier("web"), isA, isA.And(), isA.And(tier("web"), Scope{}), isB.Or(tier("db"), isA), isB.Or(Scope{}),
		},
		nonePass: {
			Named("b"), InNamespace("dev"), tier("db"), Labeled(labels.Nothing()), isB,
			isA.And(tier("web"), isB), isB.Or(tier("db")), Scope{}.And(isB),
		},
	} {
		for _, scope := range scopes {
			for name, as := range allForms {
				obj := as(newWidget())
				if objectEvents(scope, obj) != want || objectEvents(scope.When(LifecycleOnly()), obj) != want ||
					passes(scope, obj, obj) != want[0] {
					t.Errorf("%s, %s: want holds = %t", scope, name, want[0])
				}
			}
		}
	}
}

func TestScopedUpdates(t *testing.T) {
	notes := AnnotationChanged()
	either := AnyOf(tier("db").When(notes), tier("web").When(LabelChanged("new")))
	hold(t, allForms, []verdict{
		{"a scope, left", tier("web"), on(relabel), wakes},
		{"a scope, entered", tier("db"), on(relabel), wakes},
		{"a scope, passed by", tier("cache"), on(relabel), sleeps},
		{"the change, inside", tier("web").When(notes), on(annotate), wakes},
		{"any of the changes, inside", tier("web").When(LabelChanged(), notes), on(annotate), wakes},
		{"another change, inside", tier("web").When(notes), on(adopt), sleeps},
		{"the change, outside", tier("db").When(notes), on(annotate), sleeps},
		{"a lifecycle event, outside", tier("db").When(notes), on(terminate, finalize), sleeps},
		{"leaving", tier("web").When(notes), on(relabel), wakes},
		{"entering", tier("db").When(notes), on(relabel), wakes},
		{"entering by an ignored path", tier("db").When(notes).Ignoring("metadata.labels"), on(relabel), wakes},
		{"the change of another scope", either, on(annotate), sleeps},
		{"a lifecycle event in either scope", either, on(finalize), wakes},
	})
	if objectEvents(either, client.Object(newWidget())) != allPass ||
		objectEvents(either.Ignoring("spec"), client.Object(&widget{})) != nonePass {
		t.Error("AnyOf does not cover just what its parts cover")
	}
}
