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

// FieldChanged passes an update for which field returns another value. Nil and empty slices or maps are
// equal, times compare by instant and quantities by amount.
func FieldChanged[T client.Object, V any](field func(T) V) Change {
	name := fmt.Sprintf("FieldChanged(func(%s) %s)", reflect.TypeFor[T](), reflect.TypeFor[V]())
	return newChange(name, takes[T](name, field == nil), func(before, after client.Object) bool {
		return !compare.Equal(field(before.(T)), field(after.(T)))
	})
}

// PathChanged passes an update that differs at or below one of the paths, in noise too.
//
// An unstructured object has no Go type to check a path against, so a misspelt one goes unnoticed. On a
// metadata-only object, a path outside metadata passes every update.
func PathChanged(paths ...string) Change {
	parsed, err := fieldpath.ParseAll(paths)
	if len(paths) == 0 {
		err = errors.New("PathChanged() names no path")
	}
	part := compare.Paths(parsed...)
	differs := func(before, after client.Object) bool { return part.Differs(before, after) }
	if slices.ContainsFunc(parsed, func(p fieldpath.Path) bool { return !p.InMetadata() }) {
		differs = hidden(part)
	}
	return newChange(call("PathChanged", paths...), all(always(err), resolves(parsed)), differs)
}

// Ignoring judges an update as though these paths, and the generation that they moved, had not changed.
//
// Lifecycle events still pass. Only the exact path metadata.finalizers takes one away.
func (c Change) Ignoring(paths ...string) Change {
	parsed, err := fieldpath.ParseAll(paths)
	ignored, generation := compare.Paths(parsed...), fieldpath.MustParse("metadata.generation")
	finalizers := slices.ContainsFunc(parsed, func(p fieldpath.Path) bool { return p.Is("metadata", "finalizers") })
	return Change{&rule{
		definition: definition{
			name:   c.String() + "." + call("Ignoring", paths...),
			check:  all(c.Validate, always(err), resolves(parsed)),
			advise: asking(c.Validate),
		},
		covers: c.covers,
		passes: func(u update) bool {
			u.finalizers = u.finalizers && !finalizers
			if ignored.Differs(u.before, u.after) {
				u.after = fieldpath.Graft(u.after, u.before, parsed...)
				if object.IsMetadata(u.after) {
					// It is the only sign of content that is out of sight. Graft made u.after a copy.
					u.after.SetGeneration(u.actual.GetGeneration())
				} else if onlyTheyMovedIt(u.before, u.after) {
					u.after = fieldpath.Graft(u.after, u.before, generation...)
				}
			}
			return c.passes(u)
		},
	}}
}

// onlyTheyMovedIt reports whether the ignored paths, now made equal, account for the new generation.
// Metadata counts too: an annotation moves a Deployment's generation, and a label an EndpointSlice's.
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
