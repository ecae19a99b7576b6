package intercept

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

var errNoReply = errors.New("the write did not return")

type observedClient struct {
	client.Client
	host   string
	dryRun bool
}

// call is a write of an object, as its caller made it.
type call struct {
	verb        Verb
	subresource string
	dryRun      []string
	object      client.Object
	body        client.Object // what is sent and takes the reply, if that is a subresource such as Scale
	patch       client.Patch
}

func (c *observedClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	dryRun := (&client.CreateOptions{}).ApplyOptions(opts).DryRun
	return c.write(ctx, call{verb: Create, dryRun: dryRun, object: obj}, func() error {
		return c.Client.Create(ctx, obj, opts...)
	})
}

func (c *observedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	dryRun := (&client.UpdateOptions{}).ApplyOptions(opts).DryRun
	return c.write(ctx, call{verb: Update, dryRun: dryRun, object: obj}, func() error {
		return c.Client.Update(ctx, obj, opts...)
	})
}

func (c *observedClient) Patch(ctx context.Context, obj client.Object, p client.Patch, o ...client.PatchOption) error {
	dryRun := (&client.PatchOptions{}).ApplyOptions(o).DryRun
	return c.write(ctx, call{verb: Patch, dryRun: dryRun, object: obj, patch: p}, func() error {
		return c.Client.Patch(ctx, obj, p, o...)
	})
}

func (c *observedClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	dryRun := (&client.DeleteOptions{}).ApplyOptions(opts).DryRun
	return c.write(ctx, call{verb: Delete, dryRun: dryRun, object: obj}, func() error {
		return c.Client.Delete(ctx, obj, opts...)
	})
}

func (c *observedClient) Apply(ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	dryRun := (&client.ApplyOptions{}).ApplyOptions(opts).DryRun
	return c.apply(ctx, call{dryRun: dryRun}, ac, func(ctx context.Context) error {
		return c.Client.Apply(ctx, ac, opts...)
	})
}

func (c *observedClient) Status() client.SubResourceWriter {
	return observedWriter{c.Client.Status(), c, "status"}
}

func (c *observedClient) SubResource(name string) client.SubResourceClient {
	inner := c.Client.SubResource(name)
	return struct {
		client.SubResourceReader
		client.SubResourceWriter
	}{observedSubResourceReader{inner}, observedWriter{inner, c, name}}
}

func (c *observedClient) describe(made call, kind schema.GroupVersionKind) *Write {
	w := &Write{
		Host: c.host, Kind: kind, Key: client.ObjectKeyFromObject(made.object), UID: made.object.GetUID(),
		Verb: made.verb, Subresource: made.subresource, DryRun: c.dryRun || len(made.dryRun) > 0,
		Version: cmp.Or(made.body, made.object).GetResourceVersion(),
	}
	if w.Key.Name == "" {
		w.GenerateName = made.object.GetGenerateName()
	}
	return w
}

func (c *observedClient) write(ctx context.Context, made call, send func() error) error {
	o := observer(ctx)
	if o == nil {
		return send()
	}
	kind, err := object.Kind(made.object, c.Scheme())
	if err != nil {
		return send() // It fails in the client's own words.
	}
	w, body := c.describe(made, kind), cmp.Or(made.body, made.object)
	w.Body = func() ([]byte, error) { return json.Marshal(body) }
	if patch := made.patch; patch != nil {
		w.PatchType, w.Body = patch.Type(), func() ([]byte, error) { return patch.Data(body) }
	}
	return observe(o, w, send, func() client.Object { return body })
}

func (c *observedClient) apply(
	ctx context.Context, made call, ac runtime.ApplyConfiguration, send func(context.Context) error,
) error {
	o := observer(ctx)
	if o == nil {
		return send(ctx)
	}
	body, err := json.Marshal(ac)
	if err != nil {
		return send(ctx) // It fails in the client's own words.
	}
	made.verb, made.object = Patch, decode(body)
	w := c.describe(made, made.object.GetObjectKind().GroupVersionKind())
	w.PatchType, w.Body = types.ApplyPatchType, func() ([]byte, error) { return body, nil }

	var reply bytes.Buffer
	ctx = context.WithValue(ctx, replyKey{}, &reply)
	return observe(o, w, func() error { return send(ctx) }, func() client.Object {
		if reply.Len() > 0 {
			return decode(reply.Bytes())
		}
		filled, _ := json.Marshal(ac) // A user's NewClient has an HTTP client of its own.
		return decode(filled)
	})
}

// decode returns an empty object for what is not JSON.
func decode(data []byte) client.Object {
	obj := &unstructured.Unstructured{}
	_ = json.Unmarshal(data, &obj.Object)
	return obj
}

func observe(o Observer, w *Write, send func() error, result func() client.Object) error {
	done := o.Writing(w)
	reply := Reply{Key: w.Key, Err: errNoReply}
	defer func() { done(reply) }() // Events wait for this, so a panic must not skip it.
	if reply.Err = send(); reply.Err == nil {
		reply.Object = result()
		reply.Key, reply.Version = client.ObjectKeyFromObject(reply.Object), reply.Object.GetResourceVersion()
	}
	return reply.Err
}

type observedWriter struct {
	client.SubResourceWriter
	client *observedClient
	name   string
}

func (w observedWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	o := (&client.SubResourceUpdateOptions{}).ApplyOptions(opts)
	made := call{verb: Update, subresource: w.name, dryRun: o.DryRun, object: obj, body: o.SubResourceBody}
	return w.client.write(ctx, made, func() error { return w.SubResourceWriter.Update(ctx, obj, opts...) })
}

func (w observedWriter) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	o := (&client.SubResourcePatchOptions{}).ApplyOptions(opts)
	made := call{verb: Patch, subresource: w.name, dryRun: o.DryRun, object: obj, body: o.SubResourceBody, patch: patch}
	return w.client.write(ctx, made, func() error { return w.SubResourceWriter.Patch(ctx, obj, patch, opts...) })
}

func (w observedWriter) Apply(
	ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption,
) error {
	made := call{subresource: w.name, dryRun: (&client.SubResourceApplyOptions{}).ApplyOpts(opts).DryRun}
	return w.client.apply(ctx, made, ac, func(ctx context.Context) error {
		return w.SubResourceWriter.Apply(ctx, ac, opts...)
	})
}
