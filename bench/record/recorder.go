package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/bench"
)

// recorder waits for each write's event before the next write, which puts four watches in one order.
type recorder struct {
	ctx     context.Context
	client  client.WithWatch
	out     *json.Encoder
	watches map[schema.GroupVersionKind]watch.Interface
	world   bench.World
	step    string
	// now is the kubelet's and the Deployment controller's clock. It leaps, to spare real waits.
	now time.Time
}

func newRecorder(ctx context.Context, c client.WithWatch, out *json.Encoder) *recorder {
	return &recorder{
		ctx: ctx, client: c, out: out, watches: map[schema.GroupVersionKind]watch.Interface{}, now: time.Now(),
	}
}

func (r *recorder) kindOf(obj client.Object) schema.GroupVersionKind {
	kind, err := r.client.GroupVersionKindFor(obj)
	must(err)
	return kind
}

// connect lists obj's kind and watches on from there. Like an informer, it takes what is listed for an update.
func (r *recorder) connect(obj client.Object) {
	kind, list := r.kindOf(obj), &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	must(r.client.List(r.ctx, list))
	for _, item := range list.Items {
		r.save(watch.Modified, &item)
	}
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}}
	w, err := r.client.Watch(r.ctx, list, from)
	must(err)
	r.watches[kind] = w
}

func (r *recorder) disconnect() {
	for _, w := range r.watches {
		w.Stop()
	}
}

// await records the one event of a write to obj, whose result is err.
func (r *recorder) await(obj client.Object, err error) {
	must(err)
	select {
	case e := <-r.watches[r.kindOf(obj)].ResultChan():
		seen, ok := e.Object.(*unstructured.Unstructured)
		if !ok {
			must(fmt.Errorf("step %q: the watch on %T broke: %v", r.step, obj, e.Object))
		}
		r.save(e.Type, seen)
	case <-time.After(20 * time.Second):
		must(fmt.Errorf("step %q: no event for a write to %T (each write must change something)", r.step, obj))
	}
}

func (r *recorder) save(what watch.EventType, obj *unstructured.Unstructured) {
	entry := bench.Entry{Step: r.step, Type: what, Object: obj}
	must(r.out.Encode(entry))
	typed, err := entry.Typed(r.client.Scheme())
	must(err)
	r.world.See(what, typed)
}

// actor writes under one field manager's name.
type actor struct {
	*recorder
	client.Client
}

func (r *recorder) as(name string) actor { return actor{r, client.WithFieldOwner(r.client, name)} }

func (a actor) create(obj client.Object) { a.await(obj, a.Create(a.ctx, obj)) }
func (a actor) remove(obj client.Object) { a.await(obj, a.Delete(a.ctx, obj)) }
func (a actor) update(obj client.Object) { a.await(obj, a.Update(a.ctx, obj)) }
func (a actor) report(obj client.Object) { a.await(obj, a.Status().Update(a.ctx, obj)) }

// edit changes a copy of obj, writes it, and lets the operator answer.
func edit[T interface {
	client.Object
	DeepCopy() T
}](a actor, obj T, change func(T)) {
	obj = obj.DeepCopy()
	change(obj)
	a.update(obj)
	a.operate()
}

// replaceUnseen deletes old and creates fresh while their watch is down, then relists.
func (a actor) replaceUnseen(old, fresh client.Object) {
	a.watches[a.kindOf(old)].Stop()
	old.SetFinalizers(nil)
	must(a.Update(a.ctx, old))
	must(a.Delete(a.ctx, old))
	must(a.Create(a.ctx, fresh))
	a.connect(fresh)
	a.operate()
}
