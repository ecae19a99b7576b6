package bench

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

//go:embed testdata/stream.jsonl.gz
var recording []byte

// Kinds are the watched kinds. The stream has one object of each.
var Kinds = []string{"Widget", "Deployment", "Secret", "Node"}

// Entry is one line of the recording. Step is for people: no verdict depends on it.
type Entry struct {
	Step   string                     `json:"step"`
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// Event is an Entry as an informer hands it on.
type Event struct {
	Entry
	Kind string
	// Needed says that the reference reconciler has a write to make that it did not have before the event.
	Needed bool

	typed, untyped event.UpdateEvent
}

// Stream returns the recorded events in order.
func Stream() ([]Event, error) {
	lines, err := gzip.NewReader(bytes.NewReader(recording))
	if err != nil {
		return nil, fmt.Errorf("opening the recording (renew it with go run ./record): %w", err)
	}
	var events []Event
	scheme, world, last := testapi.Scheme(), World{}, map[string]Event{}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var e Event
		if err := decoder.Decode(&e.Entry); err != nil {
			return nil, fmt.Errorf("line %d of the recording: %w", len(events)+1, err)
		}
		obj, err := e.Typed(scheme)
		if err != nil {
			return nil, fmt.Errorf("line %d of the recording: %w", len(events)+1, err)
		}
		e.Kind = e.Object.GetKind()
		e.typed = event.UpdateEvent{ObjectOld: last[e.Kind].typed.ObjectNew, ObjectNew: obj}
		e.untyped = event.UpdateEvent{ObjectOld: last[e.Kind].untyped.ObjectNew, ObjectNew: e.Object}
		before := world.Reconcile()
		world.See(e.Type, obj)
		e.Needed = world.Reconcile().addsTo(before)
		last[e.Kind] = e
		events = append(events, e)
	}
	return events, nil
}

// Typed returns the entry's object as its Go type.
func (e Entry) Typed(scheme *runtime.Scheme) (client.Object, error) {
	obj, err := scheme.New(e.Object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return obj.(client.Object), runtime.DefaultUnstructuredConverter.FromUnstructured(e.Object.Object, obj)
}

func (e *Event) passes(p predicate.Predicate, untyped bool) bool {
	update := e.typed
	if untyped {
		update = e.untyped
	}
	switch e.Type {
	case watch.Added:
		return p.Create(event.CreateEvent{Object: update.ObjectNew})
	case watch.Deleted:
		return p.Delete(event.DeleteEvent{Object: update.ObjectNew})
	default:
		return p.Update(update)
	}
}
