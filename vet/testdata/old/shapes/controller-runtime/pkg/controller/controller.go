package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

type Controller interface {
	Watch(src source.Source, handler any, predicates ...predicate.Predicate) error
}
