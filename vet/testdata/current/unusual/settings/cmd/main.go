package main

import (
	"flag"

	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"example.com/current/unusual/settings"
)

func main() {
	flag.BoolVar(&settings.EveryUpdate, "every-update", true, "reconcile on every update")
	flag.Parse()
	settings.Extra = append(settings.Extra, predicate.ResourceVersionChangedPredicate{})
}
