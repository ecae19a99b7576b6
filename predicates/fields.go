package predicates

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// FieldChanged passes an update if field returns different values for the old and the new object. Nil and empty slices
// or maps are equal. Times are equal if they are the same instant, and quantities if they are the same amount.
func FieldChanged[T client.Object, V any](field func(T) V) Change {
	name := fmt.Sprintf("FieldChanged(func(%s) %s)", reflect.TypeFor[T](), reflect.TypeFor[V]())
	return newChange(name, takes[T](name, field == nil), func(before, after client.Object) bool {
		return !compare.Equal(field(before.(T)), field(after.(T)))
	})
}

// PathChanged passes an update that changes anything at or below one of the paths, even if that change is noise. It
// needs at least one path.
//
// An unstructured object has no Go type to check a path against, so a misspelled path outside metadata is not detected.
// On a metadata-only object, a path outside metadata passes every update.
func PathChanged(paths ...string) Change {
	parsed, err := fieldpath.ParseAll(paths)
	if len(paths) == 0 {
		err = errors.New("PathChanged() names no path (pass at least one)")
	}
	part := compare.Paths(parsed...)
	differs := func(before, after client.Object) bool { return part.Differs(before, after) }
	if slices.ContainsFunc(parsed, func(p fieldpath.Path) bool { return !p.InMetadata() }) {
		differs = hidden(part)
	}
	return newChange(call("PathChanged", paths...), all(always(err), resolves(parsed)), differs)
}

// Ignoring returns a Change that evaluates each update as if these paths had not changed. It also ignores an increase
// in the generation that only these paths caused.
//
// Lifecycle events still pass, with one exception: if you ignore exactly the path metadata.finalizers, a change to the
// finalizers no longer counts as a lifecycle event.
func (c Change) Ignoring(paths ...string) Change {
	parsed, err := fieldpath.ParseAll(paths)
	ignored, generation := compare.Paths(parsed...), fieldpath.MustParse("metadata.generation")
	finalizers := slices.ContainsFunc(parsed, func(p fieldpath.Path) bool { return p.Is("metadata", "finalizers") })
	return Change{c.kindChecks, &rule{
		definition: definition{
			name:  c.String() + "." + call("Ignoring", paths...),
			check: all(c.Validate, always(err), resolves(parsed)),
		},
		covers: c.covers,
		passes: func(u update) bool {
			u.finalizers = u.finalizers && !finalizers
			if ignored.Differs(u.before, u.after) {
				u.after = fieldpath.Graft(u.after, u.before, parsed...)
				if object.IsMetadata(u.after) {
					// The generation is the only sign that the hidden content changed. Graft made u.after a copy.
					u.after.SetGeneration(u.actual.GetGeneration())
				} else if onlyTheyMovedIt(u.before, u.after) {
					u.after = fieldpath.Graft(u.after, u.before, generation...)
				}
			}
			return c.passes(u)
		},
	}}
}

// onlyTheyMovedIt reports whether the ignored paths, which are now equal, explain the new generation. Metadata counts
// too: an annotation increases a Deployment's generation, and a label increases an EndpointSlice's.
func onlyTheyMovedIt(before, after client.Object) bool {
	return after.GetGeneration() == before.GetGeneration()+1 && !compare.Desired.Differs(before, after)
}

func resolves(paths []fieldpath.Path) func(client.Object) error {
	return func(obj client.Object) error {
		errs := make([]error, len(paths))
		for i, path := range paths {
			_, errs[i] = path.Resolve(obj)
		}
		return errors.Join(errs...)
	}
}
