// Command upstream is the baseline: what a program links by importing controller-runtime's predicate alone.
package main

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

func main() {
	fmt.Println(predicate.GenerationChangedPredicate{})
}
