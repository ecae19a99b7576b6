package handlers

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/reference"
)

// Reference says how one object, the referrer, points at others, its targets.
//
// A name with no namespace means the referrer's namespace. If the target or the referrer is cluster-scoped,
// it matches by name alone. Empty names are skipped. A referrer whose reference cannot be read wakes for
// every target.
type Reference reference.Reference

// ByPath reads the reference at a path: a name, a list of names, or an object with a name and perhaps
// namespace, kind, and group, apiGroup or apiVersion. Those that are set must match the target; the version
// never matters. If that object also has a label selector, in a field named selector or labelSelector, the targets
// that it selects count too.
//
// An unstructured referrer has no Go type to check the path against, so a misspelt one goes unnoticed.
func ByPath(path string) Reference { return Reference(reference.Path(path)) }

// ByName reads the targets' names with a function, which must give the same answer for the same object.
func ByName[T client.Object](names func(T) []string) Reference {
	return byFunc("ByName", names, func(name string) (reference.Pointer, error) {
		return reference.Pointer{Name: name}, nil
	})
}

// ByKey is [ByName] for targets that may be in another namespace.
func ByKey[T client.Object](keys func(T) []client.ObjectKey) Reference {
	return byFunc("ByKey", keys, func(key client.ObjectKey) (reference.Pointer, error) {
		return reference.Pointer{Name: key.Name, Namespace: key.Namespace}, nil
	})
}

// BySelector reads label selectors, which match targets as a name with no namespace would. A nil selector
// matches nothing, and an empty one everything.
//
// A selector that requires no label is looked at for every target in its namespace.
func BySelector[T client.Object](selectors func(T) []*metav1.LabelSelector) Reference {
	return byFunc("BySelector", selectors, reference.Selecting)
}

// ByMatch asks a function about each pair, in whatever namespaces.
//
// It is not indexed: each event of a target costs a call for every referrer.
func ByMatch[T, U client.Object](match func(referrer T, target U) bool) Reference {
	return Reference(reference.Match(match))
}

func byFunc[T client.Object, V any](name string, read func(T) []V, point func(V) (reference.Pointer, error)) Reference {
	name = fmt.Sprintf("%s(func(%s))", name, reflect.TypeFor[T]())
	return Reference(reference.Func(name, read == nil, func(referrer T) (pointers []reference.Pointer, _ error) {
		for _, v := range read(referrer) {
			p, err := point(v)
			if err != nil {
				return nil, err
			}
			pointers = append(pointers, p)
		}
		return pointers, nil
	}))
}

// Or counts the targets of this Reference and of the others.
func (r Reference) Or(others ...Reference) Reference {
	for _, other := range others {
		r = Reference(reference.Reference(r).Or(reference.Reference(other)))
	}
	return r
}

// Through follows this Reference to objects of via's kind, and next from those to the targets. A change of the
// object in the middle wakes too.
//
// It works only in the builder's WatchesReferenced, which adds the watch on via.
func (r Reference) Through(via client.Object, next Reference) Reference {
	return Reference(reference.Reference(r).Through(via, reference.Reference(next)))
}

// String returns the Reference as it would be written in Go.
func (r Reference) String() string { return reference.Reference(r).String() }
