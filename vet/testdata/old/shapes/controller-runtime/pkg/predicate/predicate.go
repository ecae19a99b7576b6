package predicate

import "sigs.k8s.io/controller-runtime/pkg/event"

type Predicate interface{ Update(event.UpdateEvent) bool }

type Funcs struct{ UpdateFunc func(event.UpdateEvent) bool }

func (Funcs) Update(event.UpdateEvent) bool { panic("a shape") }

type GenerationChangedPredicate struct{ Funcs }

func (GenerationChangedPredicate) Update(event.UpdateEvent) bool { panic("a shape") }

func Or(...Predicate) Predicate { panic("a shape") }
