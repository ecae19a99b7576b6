package predicates_test

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	. "github.com/quietwatch/quietwatch/predicates"
)

func everyRule() []Change {
	never := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	return []Change{
		{}, GenerationChanged(), DesiredStateChanged(), AnythingChanged(), StatusChanged(), ConditionChanged("None"),
		LabelChanged("none"), AnnotationChanged("none"), FeatureFlagChanged(client.Object.GetLabels, "none"),
		FieldChanged(client.Object.GetName), PathChanged("metadata.name"), LifecycleOnly(), AnyOf(never),
		AnyOf(never, LifecycleOnly()), AnythingChanged().Ignoring("metadata"), Named("a").When(never),
	}
}

// objectEvents returns the verdicts on a create, a delete, a tombstone and a generic event.
func objectEvents[T client.Object](p predicate.TypedPredicate[T], obj T) [4]bool {
	return [4]bool{
		p.Create(event.TypedCreateEvent[T]{Object: obj}),
		p.Delete(event.TypedDeleteEvent[T]{Object: obj}),
		p.Delete(event.TypedDeleteEvent[T]{Object: obj, DeleteStateUnknown: true}),
		p.Generic(event.TypedGenericEvent[T]{Object: obj}),
	}
}

var allPass, nonePass = [4]bool{true, true, true, true}, [4]bool{}

func TestEveryChangePassesLifecycleEvents(t *testing.T) {
	for _, rule := range everyRule() {
		hold(t, allForms, []verdict{
			{"a new UID with the same generation", rule, on(recreate), wakes},
			{"deletion begins", rule, on(terminate), wakes},
			{"a finalizer", rule, on(finalize), wakes},
			{"an annotation of the library", rule, on(request), wakes},
			{"a resync", rule, on(resync), wakes},
		})
		for name, as := range allForms {
			if got := objectEvents(rule, as(newWidget())); got != allPass {
				t.Errorf("%s, %s: %v", rule, name, got)
			}
		}
	}
}

func TestResyncNeedsAVersion(t *testing.T) {
	if passes(LifecycleOnly(), &widget{}, &widget{}) {
		t.Error("two objects with no resourceVersion counted as a resync")
	}
}

func TestResyncOfATypeThatCannotBeCompared(t *testing.T) {
	obj := &struct {
		widget
		hook func()
	}{*newWidget(), func() {}}
	if !passes(LifecycleOnly(), obj, obj) {
		t.Error("dropped")
	}
}

func TestNilAndMismatchedObjectsWake(t *testing.T) {
	rules := []predicate.Predicate{Scope{}, Named("other"), Named("other").When(LifecycleOnly())}
	for _, rule := range everyRule() {
		rules = append(rules, rule)
		if before, after := edited(); !passes(rule, before, untyped(after)) {
			t.Errorf("%s dropped an update between two types", rule)
		}
	}
	for _, rule := range rules {
		for _, none := range []client.Object{nil, (*widget)(nil)} {
			if objectEvents(rule, none) != allPass || !passes(rule, none, none) ||
				!passes(rule, none, newWidget()) || !passes(rule, newWidget(), none) {
				t.Errorf("%s dropped an event of %#v", rule, none)
			}
		}
	}
}

func TestTyped(t *testing.T) {
	before, after := edited(resize)
	update := event.TypedUpdateEvent[*widget]{ObjectOld: before, ObjectNew: after}
	for _, c := range []struct {
		rule    predicate.Predicate
		update  bool
		objects [4]bool
	}{
		{GenerationChanged(), wakes, allPass}, {StatusChanged(), sleeps, allPass},
		{Named("other"), sleeps, nonePass}, {nil, wakes, allPass},
	} {
		if p := Typed[*widget](c.rule); p.Update(update) != c.update || objectEvents(p, after) != c.objects {
			t.Errorf("%v: update %t, others %v", c.rule, p.Update(update), objectEvents(p, after))
		}
	}
	marked := Typed[*widget](predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return e.IsInInitialList },
		DeleteFunc: func(e event.DeleteEvent) bool { return e.DeleteStateUnknown },
	})
	if !marked.Create(event.TypedCreateEvent[*widget]{Object: after, IsInInitialList: true}) ||
		!marked.Delete(event.TypedDeleteEvent[*widget]{Object: after, DeleteStateUnknown: true}) {
		t.Error("an event lost its marks")
	}
}
