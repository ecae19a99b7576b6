package diagnosis

import (
	"hash/maphash"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/compact"
)

// missing has the objects that the latest reconcile of each request has looked for in vain.
type missing struct {
	requests table[client.ObjectKey, []Object]
	awaited  compact.Map[uint64, int32] // by a hash of the object, so that other objects' events cost no search
}

func (m *missing) count(objects []Object, by int32) {
	for _, obj := range objects {
		hash := maphash.Comparable(seed, obj)
		if n := m.awaited.Get(hash) + by; n > 0 {
			m.awaited.Set(hash, n)
		} else {
			m.awaited.Delete(hash)
		}
	}
}

func (m *missing) await(request client.ObjectKey, objects []Object) {
	if len(objects) == 0 {
		return
	}
	if kept, evicted := m.requests.put(request, objects); kept {
		m.count(objects, 1)
		m.count(evicted, -1)
	}
}

func (m *missing) forget(request client.ObjectKey) {
	if objects := m.requests.get(request); objects != nil {
		m.count(objects, -1)
		m.requests.Delete(request)
	}
}

// NotFound is called when a reconcile finds no object in the cache, and the controller does not watch the kind.
func (d *Detector) NotFound(r *Run, obj Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !r.ended && len(r.lookups) < maxSigns && !slices.Contains(r.lookups, obj) {
		r.lookups = append(r.lookups, obj)
	}
}

// Creating is called before any write but a delete. A reconcile does not wait for an object that it makes itself.
func (d *Detector) Creating(r *Run, obj Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !r.ended {
		r.lookups = slices.DeleteFunc(r.lookups, func(other Object) bool {
			return other.Kind == obj.Kind && other.Key.Name == obj.Key.Name &&
				(other.Key.Namespace == obj.Key.Namespace || obj.Key.Namespace == "")
		})
	}
}

// Awaited reports whether any request's latest reconcile has looked for the object.
func (d *Detector) Awaited(obj Object) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.missing.awaited.Get(maphash.Comparable(seed, obj)) > 0
}

// Awaiting returns those requests.
func (d *Detector) Awaiting(obj Object) (requests []client.ObjectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for request, e := range d.missing.requests.All() {
		if slices.Contains(e.value, obj) {
			requests = append(requests, request)
		}
	}
	return requests
}

// Appeared ends the request's wait for the object. Asleep is true if nothing is about to reconcile the request.
func (d *Detector) Appeared(request client.ObjectKey, obj Object, asleep bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	objects := d.missing.requests.get(request)
	if !slices.Contains(objects, obj) { // It has run meanwhile.
		return
	}
	d.missing.forget(request)
	d.missing.await(request, slices.DeleteFunc(slices.Clone(objects), func(other Object) bool { return other == obj }))
	if asleep {
		d.raise(Diagnosis{Reason: Unwatched, Request: request, Kind: obj.Kind, Name: obj.Key.Name, Count: 1})
	}
}
