package intercept

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/quietwatch/quietwatch/internal/object"
)

var errNoReply = errors.New("the write did not return")

// exchange is how one write is sent, and how its caller gets a reply.
type exchange struct {
	send   func() error
	result func() client.Object
	filled func() bool
	// namespace returns the namespace of the caller's object. A namespaced client sets it even if the write fails.
	namespace func() string
	// fill gives the caller this copy of the cached object in place of a reply.
	fill func(cached client.Object) error
}

func (c *observedClient) describe(made call, kind schema.GroupVersionKind) *Write {
	w := &Write{
		Host: c.host, Kind: kind, Key: client.ObjectKeyFromObject(made.object), UID: made.object.GetUID(),
		Verb: made.verb, Subresource: made.subresource, DryRun: c.dryRun || len(made.dryRun) > 0,
		Version:      cmp.Or(made.body, made.object).GetResourceVersion(),
		SeparateBody: made.body != nil, Options: made.options, Traffic: &c.traffic, Owners: made.object.GetOwnerReferences(),
	}
	if w.Key.Name == "" {
		w.GenerateName = made.object.GetGenerateName()
	}
	return w
}

func (c *observedClient) write(ctx context.Context, made call, send func() error) error {
	if observer(ctx) == nil && !c.traffic.following.Load() {
		return send()
	}
	kind, err := object.Kind(made.object, c.Scheme())
	if err != nil {
		return send() // The client returns its own error.
	}
	w, body := c.describe(made, kind), cmp.Or(made.body, made.object)
	encode := func() ([]byte, error) { return json.Marshal(body) }
	if patch := made.patch; patch != nil {
		w.PatchType, encode = patch.Type(), func() ([]byte, error) { return patch.Data(body) }
	}
	w.GoType, w.Body = reflect.TypeOf(body), sync.OnceValues(encode)
	return c.exchange(ctx, w, exchange{
		send: send, result: func() client.Object { return body }, filled: func() bool { return true },
		fill: func(cached client.Object) error { return copyInto(body, cached) }, namespace: made.object.GetNamespace,
	})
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

func (c *observedClient) apply(
	ctx context.Context, made call, ac runtime.ApplyConfiguration, send func(context.Context) error,
) error {
	if observer(ctx) == nil && !c.traffic.following.Load() {
		return send(ctx)
	}
	body, err := json.Marshal(ac)
	if err != nil {
		return send(ctx) // The client returns its own error.
	}
	made.object = decode(body)
	w := c.describe(made, made.object.GetObjectKind().GroupVersionKind())
	w.GoType, w.PatchType, w.Body = reflect.TypeOf(ac), types.ApplyPatchType, func() ([]byte, error) { return body, nil }

	var reply bytes.Buffer
	current := func() client.Object {
		data, _ := json.Marshal(ac)
		return decode(data)
	}
	return c.exchange(ctx, w, exchange{
		send: func() error { return send(context.WithValue(ctx, replyKey{}, &reply)) },
		result: func() client.Object {
			if reply.Len() == 0 { // A user's NewClient has an HTTP client of its own.
				return current()
			}
			return decode(reply.Bytes())
		},
		filled:    func() bool { return current().GetResourceVersion() != "" },
		namespace: func() string { return current().GetNamespace() },
		fill:      func(cached client.Object) error { return object.Convert(cached, ac) },
	})
}

// decode parses an object from JSON. It returns an empty object if data is not JSON.
func decode(data []byte) client.Object {
	obj := &unstructured.Unstructured{}
	_ = json.Unmarshal(data, &obj.Object)
	return obj
}

func (c *observedClient) exchange(ctx context.Context, w *Write, x exchange) error {
	o := observer(ctx)
	if o != nil && ctx.Err() == nil {
		if cached, fill := o.Skipping(w); cached != nil && fill {
			copied := cached.DeepCopyObject().(client.Object)
			copied.GetObjectKind().SetGroupVersionKind(w.Kind) // An unstructured object cannot be decoded without it.
			return x.fill(copied)
		} else if cached != nil {
			return nil
		}
	}
	// Events wait for these calls, so a panic must not skip them.
	reply := Reply{Key: w.Key, Err: errNoReply}
	if c.traffic.follows(w) {
		c.traffic.begin(w)
		defer func() { c.traffic.end(w, reply) }()
	}
	if o != nil {
		done := o.Writing(w)
		defer func() { done(reply) }()
	} else if controller.ReconcileIDFromContext(ctx) == "" { // Otherwise it is from a controller of another builder.
		for _, claim := range c.traffic.claimants.all() {
			if done := (*claim)(w); done != nil {
				defer func() { done(reply) }()
			}
		}
	}
	if reply.Err = x.send(); reply.Err == nil {
		reply.Object, reply.Filled = x.result(), x.filled
		reply.Key, reply.Version = client.ObjectKeyFromObject(reply.Object), reply.Object.GetResourceVersion()
	} else if reply.Key.Namespace == "" {
		reply.Key.Namespace = x.namespace()
	}
	return reply.Err
}
