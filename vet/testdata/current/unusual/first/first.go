// Package first begins with a function whose result is a predicate with a zero value.
package first

import "sigs.k8s.io/controller-runtime/pkg/predicate"

func None() (p predicate.Funcs) { return }
