package intercept

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

type observedClient struct {
	client.Client
	host    string
	dryRun  bool
	traffic Traffic
	// unobserved is nil if a user has replaced NewCache since.
	unobserved Follower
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
	grace       *int64
	all         *client.ListOptions
	resent      bool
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

func deleteCall(o *metav1.DeleteOptions, obj client.Object) call {
	options := func() runtime.Object { return o }
	return call{verb: Delete, dryRun: o.DryRun, grace: o.GracePeriodSeconds, options: options, object: obj}
}

func (c *observedClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	o := (&client.CreateOptions{}).ApplyOptions(opts)
	options := func() runtime.Object { return o.AsCreateOptions() }
	made := call{verb: Create, dryRun: o.DryRun, options: options, object: obj}
	return c.write(ctx, made, func(ctx context.Context, obj client.Object, _ client.Patch) error {
		return c.Client.Create(ctx, obj, opts...)
	})
}

func (c *observedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	made := updateCall((&client.UpdateOptions{}).ApplyOptions(opts), obj)
	return c.write(ctx, made, func(ctx context.Context, obj client.Object, _ client.Patch) error {
		return c.Client.Update(ctx, obj, opts...)
	})
}

func (c *observedClient) Patch(ctx context.Context, obj client.Object, p client.Patch, o ...client.PatchOption) error {
	made := patchCall((&client.PatchOptions{}).ApplyOptions(o), obj, p)
	return c.write(ctx, made, func(ctx context.Context, obj client.Object, p client.Patch) error {
		return c.Client.Patch(ctx, obj, p, o...)
	})
}

func (c *observedClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	o := (&client.DeleteOptions{}).ApplyOptions(opts)
	o.Raw = o.Raw.DeepCopy() // AsDeleteOptions writes to it.
	made := deleteCall(o.AsDeleteOptions(), obj)
	return c.write(ctx, made, func(ctx context.Context, obj client.Object, _ client.Patch) error {
		return c.Client.Delete(ctx, obj, opts...)
	})
}

func (c *observedClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	o := (&client.DeleteAllOfOptions{}).ApplyOptions(opts)
	made := call{verb: Act, dryRun: o.DryRun, grace: o.GracePeriodSeconds, all: &o.ListOptions}
	if !object.IsNil(obj) {
		made.object = object.Empty(obj) // Only its kind counts.
	}
	return c.write(ctx, made, func(ctx context.Context, _ client.Object, _ client.Patch) error {
		return c.Client.DeleteAllOf(ctx, obj, opts...)
	})
}

func (c *observedClient) Apply(ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	made := applyCall((&client.ApplyOptions{}).ApplyOptions(opts))
	return c.apply(ctx, made, ac, func(ctx context.Context, ac runtime.ApplyConfiguration) error {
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
	}{observedSubResourceReader{inner, c}, observedWriter{inner, c, name}}
}

type observedWriter struct {
	client.SubResourceWriter
	client *observedClient
	name   string
}

func (w observedWriter) Create(
	ctx context.Context, obj, body client.Object, o ...client.SubResourceCreateOption,
) error {
	made := call{verb: Act, object: obj}
	if eviction, typed := body.(*policyv1.Eviction); typed && eviction != nil && eviction.DeleteOptions != nil {
		made = deleteCall(eviction.DeleteOptions, obj)
	} else if w.name == "eviction" {
		made = deleteCall(&metav1.DeleteOptions{}, obj)
	}
	made.subresource = w.name
	made.dryRun = slices.Concat(made.dryRun, (&client.SubResourceCreateOptions{}).ApplyOptions(o).DryRun)
	return w.client.write(ctx, made, func(ctx context.Context, obj client.Object, _ client.Patch) error {
		return w.SubResourceWriter.Create(ctx, obj, body, o...)
	})
}

func (w observedWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	o := (&client.SubResourceUpdateOptions{}).ApplyOptions(opts)
	made := updateCall(&o.UpdateOptions, obj)
	made.subresource, made.body = w.name, o.SubResourceBody
	return w.client.write(ctx, made, func(ctx context.Context, obj client.Object, _ client.Patch) error {
		return w.SubResourceWriter.Update(ctx, obj, opts...)
	})
}

func (w observedWriter) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	o := (&client.SubResourcePatchOptions{}).ApplyOptions(opts)
	made := patchCall(&o.PatchOptions, obj, patch)
	made.subresource, made.body = w.name, o.SubResourceBody
	return w.client.write(ctx, made, func(ctx context.Context, obj client.Object, patch client.Patch) error {
		return w.SubResourceWriter.Patch(ctx, obj, patch, opts...)
	})
}

func (w observedWriter) Apply(
	ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption,
) error {
	o := (&client.SubResourceApplyOptions{}).ApplyOpts(opts)
	made := applyCall(&o.ApplyOptions)
	if made.subresource = w.name; o.SubResourceBody != nil {
		made.body = objectOf(o.SubResourceBody)
	}
	return w.client.apply(ctx, made, ac, func(ctx context.Context, ac runtime.ApplyConfiguration) error {
		return w.SubResourceWriter.Apply(ctx, ac, opts...)
	})
}
