package diagnosis

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/metrics"
)

const (
	// listedFor is how long a cause stays on the list after it was last seen.
	listedFor = time.Hour
	// maxCauses is how many one controller lists of each reason, because map keys allow any number of paths.
	maxCauses = 20
)

// Object identifies an object that a reconcile wrote or looked for.
type Object struct {
	Kind schema.GroupKind
	Key  client.ObjectKey
}

// Detector holds what one controller has shown so far. It is safe for concurrent use.
type Detector struct {
	controller string
	log        logr.Logger

	mu        sync.Mutex
	listed    []listed
	rows      table[client.ObjectKey, []row]
	histories table[writtenBy, *history]
	missing   missing
	budgets   table[schema.GroupKind, time.Time]
}

type listed struct {
	Diagnosis
	seen time.Time
}

// New makes a Detector.
func New(controller string, log logr.Logger) *Detector {
	for _, reason := range reasons {
		metrics.Diagnoses.WithLabelValues(controller, string(reason))
	}
	d := &Detector{controller: controller, log: log}
	// A resync may be the only thing that runs a request, once in ten hours.
	d.rows.limit, d.rows.lifetime = 1024, 24*time.Hour
	d.histories.limit, d.histories.lifetime = 512, 24*time.Hour
	d.budgets.limit, d.budgets.lifetime = 256, time.Hour
	d.missing.requests.limit = 2048
	return d
}

// raise lists a cause. Count is how often its sign has been seen. The lock must be held.
func (d *Detector) raise(found Diagnosis) {
	d.expire()
	found.Controller = d.controller
	others := 0
	for i := range d.listed {
		switch l := &d.listed[i]; {
		case l.Reason != found.Reason:
		case l.Kind == found.Kind && l.Path == found.Path:
			l.Count, l.Manager, l.seen = l.Count+1, cmp.Or(l.Manager, found.Manager), time.Now()
			return
		default:
			others++
		}
	}
	if others < maxCauses {
		d.listed = append(d.listed, listed{found, time.Now()})
		metrics.Diagnoses.WithLabelValues(d.controller, string(found.Reason)).Inc()
		d.log.Info("Warning: "+found.String(), "diagnosis", found.Reason, "request", found.Request,
			"kind", found.Kind.String(), "path", found.Path)
	}
}

func (d *Detector) expire() {
	d.listed = slices.DeleteFunc(d.listed, func(l listed) bool { return time.Since(l.seen) >= listedFor })
}

// List returns the causes that were seen within the last hour, in the order of their discovery.
func (d *Detector) List() (all []Diagnosis) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	for _, l := range d.listed {
		all = append(all, l.Diagnosis)
	}
	return all
}

// Forget is called when the request's object is deleted.
func (d *Detector) Forget(request client.ObjectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.rows.Delete(request)
	d.missing.forget(request)
}

// Sweep frees what is too old to be part of a sign.
func (d *Detector) Sweep() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.rows.sweep()
	d.budgets.sweep()
	d.histories.sweep()
	for id, e := range d.histories.All() {
		if time.Since(e.used) > fightWindow && len(e.value.reordered) == 0 {
			d.histories.Delete(id)
		}
	}
}
