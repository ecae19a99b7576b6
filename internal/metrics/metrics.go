// Package metrics holds this library's collectors, on controller-runtime's registry. No label holds the name
// of an object.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// The first label of each is the controller.
var (
	Events      = counter("events", "Events that a watch's rule passed or dropped.", "watch", "verdict")
	Reconciles  = counter("reconciles", "Reconciles, by their first cause.", "cause")
	Damped      = counter("damped_objects", "Times that an object used up its burst and began to be damped.")
	Retries     = counter("lookup_retries", "Retries of a handler's failed look-up.", "handler")
	MissedWakes = counter("missed_wakes", "Reconciles that changed something and that the rules would drop.", "watch")
	Postponed   = counter("postponed_events", "Updates that Adaptive postponed, because they repeat.", "watch")
	Writes      = counter("writes", "Writes of reconciles, by what came of them.", "result")
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	opts := prometheus.CounterOpts{Name: "quietwatch_" + name + "_total", Help: help}
	return promauto.With(metrics.Registry).NewCounterVec(opts, append([]string{"controller"}, labels...))
}
