package intercept

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/quietwatch/quietwatch/internal/object"
)

var errNoReply = errors.New("the write did not return")

// exchange is how one write is sent, and how its caller gets a reply.
type exchange struct {
	send   func(context.Context) error
	result func() client.Object
	filled func() bool
	// namespace returns the namespace of the caller's object. A namespaced client sets it even if the write fails.
	namespace func() string
	// fill gives the caller this copy of the cached object in place of a reply.
	fill func(cached client.Object) error
}

func (c *observedClient) newWrite(made call, kind schema.GroupVersionKind) *Write {
	w := &Write{
		Host: c.host, Kind: kind, Key: client.ObjectKeyFromObject(made.object), UID: made.object.GetUID(),
		Verb: made.verb, Subresource: made.subresource, DryRun: c.dryRun || len(made.dryRun) > 0,
		Version: cmp.Or(made.body, made.object).GetResourceVersion(), Owners: made.object.GetOwnerReferences(),
		SeparateBody: made.body != nil || made.subresource != "" && made.subresource != "status",
		Grace:        made.grace, All: made.all, Options: made.options, Resent: made.resent, Traffic: &c.traffic,
	}
	if w.Key.Name == "" {
		w.GenerateName = made.object.GetGenerateName()
	}
	return w
}

// sender makes a call with this object and this patch, which is nil unless the call is a patch.
type sender func(context.Context, client.Object, client.Patch) error

func (c *observedClient) write(ctx context.Context, made call, send sender) error {
	kind, err := object.Kind(made.object, c.Scheme())
	if err != nil {
		return send(ctx, made.object, made.patch) // The client returns its own error.
	}
	w, body, patch := c.newWrite(made, kind), cmp.Or(made.body, made.object), made.patch
	w.GoType = reflect.TypeOf(body)
	switch {
	case patch != nil:
		w.PatchType, w.Body = patch.Type(), NewBody(func() ([]byte, error) { return made.patch.Data(body) })
		patch = recordedPatch{patch, w.Body}
	case made.verb == Create || made.verb == Update:
		w.Body = NewBody(func() ([]byte, error) { return json.Marshal(body) })
		w.keepBody = func() {
			kept := body.DeepCopyObject()
			w.Body.encode = func() ([]byte, error) { return json.Marshal(kept) }
		}
	}
	w.Hold = func() func(context.Context) error {
		again := made
		if again.object, again.resent = made.object.DeepCopyObject().(client.Object), true; patch != nil {
			again.patch = client.RawPatch(w.PatchType, w.Body.Bytes())
		}
		return func(ctx context.Context) error { return c.write(ctx, again, send) }
	}
	x := exchange{
		send:   func(ctx context.Context) error { return send(ctx, made.object, patch) },
		result: func() client.Object { return body }, filled: func() bool { return true },
		fill: func(cached client.Object) error { return copyInto(body, cached) }, namespace: made.object.GetNamespace,
	}
	if made.subresource == "scale" && made.body == nil && patch != nil {
		var wire recording
		x.send = func(ctx context.Context) error { return send(wire.into(ctx), made.object, patch) }
		x.result = func() client.Object {
			scale := &autoscalingv1.Scale{}
			// Without a version, the write counts as unanswered.
			_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(wire.reply.Bytes(), nil, scale)
			return scale
		}
	}
	return c.exchange(ctx, w, x)
}

// copyInto leaves obj's apiVersion and kind as they were, as a client does.
func copyInto(obj, cached client.Object) (err error) {
	defer obj.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	copied := cached
	if reflect.TypeOf(obj) != reflect.TypeOf(cached) {
		copied = object.Empty(obj)
		err = object.Convert(cached, copied)
	}
	if err == nil {
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(copied).Elem())
	}
	return err
}

func (c *observedClient) exchange(ctx context.Context, w *Write, x exchange) error {
	var followers []Follower
	o := observer(ctx)
	if o != nil {
		if answer := o.Skipping(ctx, w); answer != nil {
			return answer.give(w, x)
		}
		followers = append(followers, o)
	} else if controller.ReconcileIDFromContext(ctx) == "" { // Otherwise it is from a controller of another builder.
		for _, claim := range c.traffic.claimants.all() {
			followers = append(followers, (*claim)(w)...)
		}
	}
	if o == nil && c.unobserved != nil {
		followers = append(followers, c.unobserved)
	}
	for _, f := range followers {
		if err := f.Preceding(ctx, w); err != nil {
			return err
		}
	}
	// Events wait for these calls, so a panic must not skip them.
	reply := Reply{Key: w.Key, Err: errNoReply}
	if c.traffic.follows(w) {
		c.traffic.begin(w)
		defer func() { c.traffic.end(w, reply) }()
	}
	defer w.release()
	for _, f := range followers {
		done := f.Writing(w)
		defer func() { done(reply) }()
	}
	if reply.Err = x.send(ctx); reply.Err == nil {
		reply.Object, reply.Filled = x.result(), x.filled
		reply.Key = client.ObjectKey{
			Namespace: cmp.Or(reply.Object.GetNamespace(), w.Key.Namespace), Name: cmp.Or(reply.Object.GetName(), w.Key.Name),
		}
		reply.Version = reply.Object.GetResourceVersion()
	} else if reply.Key.Namespace == "" {
		reply.Key.Namespace = x.namespace()
	}
	return reply.Err
}

func (a *Answer) give(w *Write, x exchange) error {
	if a.Cached == nil {
		return a.Err
	}
	copied := a.Cached.DeepCopyObject().(client.Object)
	copied.GetObjectKind().SetGroupVersionKind(w.Kind) // An unstructured object cannot be decoded without it.
	return x.fill(copied)
}
