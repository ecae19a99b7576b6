package filters

import "sigs.k8s.io/controller-runtime/pkg/predicate"

func Spec() predicate.Predicate { return predicate.Or(predicate.GenerationChangedPredicate{}) }
