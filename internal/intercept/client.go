package intercept

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

type observedClient struct {
	client.Client
	host    string
	dryRun  bool
	traffic Traffic
}

// call is a write of an object, as its caller made it.
type call struct {
	verb        Verb
	subresource string
	dryRun      []string
	options     func() runtime.Object
	object      client.Object
	body        client.Object // what is sent and takes the reply, if that is a subresource such as Scale
	patch       client.Patch
}

func updateCall(o *client.UpdateOptions, obj client.Object) call {
	return call{verb: Update, dryRun: o.DryRun, options: func() runtime.Object { return o.AsUpdateOptions() }, object: obj}
}

func patchCall(o *client.PatchOptions, obj client.Object, patch client.Patch) call {
	options := func() runtime.Object { return o.AsPatchOptions() }
	return call{verb: Patch, dryRun: o.DryRun, options: options, object: obj, patch: patch}
}

func applyCall(o *client.ApplyOptions) call {
	return call{verb: Patch, dryRun: o.DryRun, options: func() runtime.Object { return o.AsPatchOptions() }}
}

func (c *observedClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	made := call{verb: Create, dryRun: (&client.CreateOptions{}).ApplyOptions(opts).DryRun, object: obj}
	return c.write(ctx, made, func() error { return c.Client.Create(ctx, obj, opts...) })
}

func (c *observedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	made := updateCall((&client.UpdateOptions{}).ApplyOptions(opts), obj)
	return c.write(ctx, made, func() error { return c.Client.Update(ctx, obj, opts...) })
}

func (c *observedClient) Patch(ctx context.Context, obj client.Object, p client.Patch, o ...client.PatchOption) error {
	made := patchCall((&client.PatchOptions{}).ApplyOptions(o), obj, p)
	return c.write(ctx, made, func() error { return c.Client.Patch(ctx, obj, p, o...) })
}

func (c *observedClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	made := call{verb: Delete, dryRun: (&client.DeleteOptions{}).ApplyOptions(opts).DryRun, object: obj}
	return c.write(ctx, made, func() error { return c.Client.Delete(ctx, obj, opts...) })
}

func (c *observedClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	made := call{verb: Act, dryRun: (&client.DeleteAllOfOptions{}).ApplyOptions(opts).DryRun}
	if !object.IsNil(obj) {
		made.object = object.Empty(obj) // Only its kind counts.
	}
	return c.write(ctx, made, func() error { return c.Client.DeleteAllOf(ctx, obj, opts...) })
}

func (c *observedClient) Apply(ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	made := applyCall((&client.ApplyOptions{}).ApplyOptions(opts))
	return c.apply(ctx, made, ac, func(ctx context.Context) error { return c.Client.Apply(ctx, ac, opts...) })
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

type observedWriter struct {
	client.SubResourceWriter
	client *observedClient
	name   string
}

func (w observedWriter) Create(
	ctx context.Context, obj, body client.Object, o ...client.SubResourceCreateOption,
) error {
	dryRun := (&client.SubResourceCreateOptions{}).ApplyOptions(o).DryRun
	made := call{verb: Act, subresource: w.name, dryRun: dryRun, object: obj}
	return w.client.write(ctx, made, func() error { return w.SubResourceWriter.Create(ctx, obj, body, o...) })
}

func (w observedWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	o := (&client.SubResourceUpdateOptions{}).ApplyOptions(opts)
	made := updateCall(&o.UpdateOptions, obj)
	made.subresource, made.body = w.name, o.SubResourceBody
	return w.client.write(ctx, made, func() error { return w.SubResourceWriter.Update(ctx, obj, opts...) })
}

func (w observedWriter) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	o := (&client.SubResourcePatchOptions{}).ApplyOptions(opts)
	made := patchCall(&o.PatchOptions, obj, patch)
	made.subresource, made.body = w.name, o.SubResourceBody
	return w.client.write(ctx, made, func() error { return w.SubResourceWriter.Patch(ctx, obj, patch, opts...) })
}

func (w observedWriter) Apply(
	ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption,
) error {
	o := (&client.SubResourceApplyOptions{}).ApplyOpts(opts)
	made := applyCall(&o.ApplyOptions)
	if made.subresource = w.name; o.SubResourceBody != nil {
		body, _ := json.Marshal(o.SubResourceBody) // If this fails, so does the write.
		made.body = decode(body)
	}
	return w.client.apply(ctx, made, ac, func(ctx context.Context) error {
		return w.SubResourceWriter.Apply(ctx, ac, opts...)
	})
}
