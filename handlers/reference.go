package handlers

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/reference"
)

// Reference describes how one object, the referrer, points at other objects, its targets. Create one with [ByPath],
// [ByName], [ByKey], [BySelector] or [ByMatch], and combine them with [Reference.Or] and [Reference.Through]. The zero
// value points at nothing, and creating a handler, an index or a watch from it returns an error.
//
// A name without a namespace refers to the referrer's namespace. If the target or the referrer is cluster-scoped, only
// the name must match. A name may also have the form namespace/name. Empty names are skipped. If the reference of a
// referrer cannot be read, every target wakes that referrer.
type Reference reference.Reference

// ByPath reads the reference from a path in the referrer, such as spec.secretRef or spec.volumes[*].secret.secretName.
// The value there can be a name, a list of names, or an object with a name field. Such an object may also have the
// fields namespace, kind, and one of group, apiGroup and apiVersion. The fields that are set must match the target, but
// the version is ignored. If the object also has a label selector, in a field named selector or labelSelector, the
// objects that it selects are targets too.
//
// An unstructured referrer has no Go type to check the path against, so a misspelled path is not detected.
//
// The kind and the group match in any letter case, and "core" means the empty group. The selector may be a
// LabelSelector, a map of labels, or a string.
//
// Set-up fails if the Go type has no such field, if the path ends at a name that has a namespace beside it, or if the
// path is outside the metadata of a referrer that is watched as metadata only.
func ByPath(path string) Reference { return Reference(reference.Path(path)) }

// ByName calls a function to get the names of the targets. The function must always return the same names for the same
// object.
func ByName[T client.Object](names func(T) []string) Reference {
	return byFunc("ByName", names, func(name string) (reference.Pointer, error) {
		return reference.Pointer{Name: name}, nil
	})
}

// ByKey is like [ByName], but for targets that may be in another namespace.
func ByKey[T client.Object](keys func(T) []client.ObjectKey) Reference {
	return byFunc("ByKey", keys, func(key client.ObjectKey) (reference.Pointer, error) {
		return reference.Pointer{Name: key.Name, Namespace: key.Namespace}, nil
	})
}

// BySelector calls a function to get label selectors. They select targets in the referrer's namespace, or in any
// namespace if the referrer or the target is cluster-scoped. A nil selector matches nothing, and an empty selector
// matches everything.
//
// A selector that requires no label cannot be indexed by label, so it is evaluated for every target in its namespace.
func BySelector[T client.Object](selectors func(T) []*metav1.LabelSelector) Reference {
	return byFunc("BySelector", selectors, reference.Selecting)
}

// ByMatch calls a function to decide whether a referrer points at a target. The two may be in any namespaces.
//
// It uses no index, so each event of a target costs one call for every referrer.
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

// Or returns a Reference that points at the targets of r and at the targets of all the others.
func (r Reference) Or(others ...Reference) Reference {
	for _, other := range others {
		r = Reference(reference.Reference(r).Or(reference.Reference(other)))
	}
	return r
}

// Through returns a Reference with two steps: r leads to objects of via's kind, and next leads from those to the
// targets. A change to the object in the middle also wakes the referrer.
//
// It works only in the builder's WatchesReferenced, which adds the watch on via's kind.
func (r Reference) Through(via client.Object, next Reference) Reference {
	return Reference(reference.Reference(r).Through(via, reference.Reference(next)))
}

// String returns the Reference as it would be written in Go.
func (r Reference) String() string { return reference.Reference(r).String() }
