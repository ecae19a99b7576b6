package engine

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/reference"
)

// rawSource filters nothing, and only lets the engine see what is added.
type rawSource struct {
	inner      source.Source
	controller *Controller
	journal    *journal.Watch
}

// kindSource is the prefix of the name of a source.Kind.
const kindSource = "kind source: "

// SourceName returns a name for the source that is safe as a metric label. It cannot use every String method, because
// some of them include a memory address or an object's name.
func SourceName(src source.Source) string {
	kind, ok := strings.CutPrefix(nameOf(src), kindSource)
	if !ok {
		return "WatchesRawSource " + typeName(src)
	}
	// Only newer versions of controller-runtime name the kind of an unstructured or metadata-only source.
	if obj := watchedBy(src); obj != nil && object.FormOf(obj) != object.Typed {
		gvk := obj.GetObjectKind().GroupVersionKind()
		kind = fmt.Sprintf("%T[%s %s]", obj, gvk.GroupVersion(), gvk.Kind)
	}
	return "WatchesRawSource " + kind
}

// watchedBy returns the object that a source.Kind was made with, or nil for any other source.
func watchedBy(src source.Source) client.Object {
	fields := reflect.Indirect(reflect.ValueOf(src))
	if fields.Kind() != reflect.Struct || !strings.HasPrefix(nameOf(src), kindSource) {
		return nil
	}
	if field := fields.FieldByName("Type"); field.IsValid() && field.CanInterface() {
		if obj, _ := field.Interface().(client.Object); !object.IsNil(obj) {
			return obj
		}
	}
	return nil
}

func (s rawSource) Start(ctx context.Context, _ enqueue.Queue) error {
	why := journal.Cause{Watch: s.journal, Event: journal.Generic}
	if reference.TriggerOf(s.inner) != nil {
		why.Event = journal.Trigger
	}
	q := s.controller.queueFor(why)
	counted := enqueue.Intercept(q, func(opts priorityqueue.AddOpts, request reconcile.Request) {
		s.journal.Count(true)
		enqueue.Add(q, opts, request)
	})
	return s.inner.Start(enqueue.WithController(ctx, &s.controller.identity), counted)
}

func (s rawSource) WaitForSync(ctx context.Context) error {
	if syncing, ok := s.inner.(source.SyncingSource); ok {
		return syncing.WaitForSync(ctx)
	}
	return nil
}

func (s rawSource) String() string { return nameOf(s.inner) }

// Unwrap lets the test harness wait for a source that starts in the background.
func (s rawSource) Unwrap() source.Source { return s.inner }

// nameOf names a user's predicate or source.
func nameOf(v any) string {
	if named, ok := v.(fmt.Stringer); ok && !object.IsNil(v) {
		return named.String()
	}
	return typeName(v)
}

func typeName(v any) string {
	name, _, _ := strings.Cut(fmt.Sprintf("%T", v), "[")
	return name
}
