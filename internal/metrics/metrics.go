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
	Events      = counter("events", "Number of events that a watch's rule passed or dropped.", "watch", "verdict")
	Reconciles  = counter("reconciles", "Number of reconciles, by their first cause.", "cause")
	Damped      = counter("damped_objects", "Number of times that an object used up its burst and was slowed down.")
	Retries     = counter("lookup_retries", "Number of retries of failed lookups in event handlers.", "handler")
	MissedWakes = counter("missed_wakes",
		"Number of reconciles that changed something but that the rules would have prevented.", "watch")
	Postponed = counter("postponed_events", "Number of updates that were postponed.", "watch")
	Writes    = counter("writes", "Number of writes that were made or skipped.", "kind", "verb", "result")
	Diagnoses = counter("diagnoses", "Number of problems that were found in a reconciler, each counted once.", "reason")

	Delays = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "quietwatch_delay_seconds",
		Help:    "How long requests were kept from their reconcile, by reason.",
		Buckets: []float64{0.01, 0.1, 1, 5, 15, 30, 65, 125, 600},
	}, []string{"controller", "reason"})
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	opts := prometheus.CounterOpts{Name: "quietwatch_" + name + "_total", Help: help}
	return promauto.With(metrics.Registry).NewCounterVec(opts, append([]string{"controller"}, labels...))
}
