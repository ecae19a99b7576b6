package intercept

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Verb is a kind of write.
type Verb int

// The verbs. A server-side apply is a Patch.
const (
	Create Verb = iota
	Update
	Patch
	Delete
)

// Write is a write about to be sent.
type Write struct {
	Host string // of the API server
	Kind schema.GroupVersionKind
	Key  client.ObjectKey // with no name yet, under generateName
	Verb Verb
	// Version is that of the object in the caller's hands. Only an Update is sure to be locked to it.
	Version   string
	PatchType types.PatchType
	// Body returns what is sent. It may be called only before the write.
	Body func() ([]byte, error)
}

// Reply is how a write ended.
type Reply struct {
	Key     client.ObjectKey
	Version string
	Err     error
}

// Refused reports whether the write is known to have had no effect. After other errors it may have had one.
func (r Reply) Refused() bool {
	var status apierrors.APIStatus
	if !errors.As(r.Err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}

var errNoReply = errors.New("the write did not return")

type observedClient struct {
	client.Client
	host string
}

func (c *observedClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.write(ctx, Create, obj, obj, nil, func() error { return c.Client.Create(ctx, obj, opts...) })
}

func (c *observedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return c.write(ctx, Update, obj, obj, nil, func() error { return c.Client.Update(ctx, obj, opts...) })
}

func (c *observedClient) Patch(ctx context.Context, obj client.Object, p client.Patch, o ...client.PatchOption) error {
	return c.write(ctx, Patch, obj, obj, p, func() error { return c.Client.Patch(ctx, obj, p, o...) })
}

func (c *observedClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.write(ctx, Delete, obj, obj, nil, func() error { return c.Client.Delete(ctx, obj, opts...) })
}

func (c *observedClient) Apply(ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return c.apply(ctx, ac, func(ctx context.Context) error { return c.Client.Apply(ctx, ac, opts...) })
}

func (c *observedClient) Status() client.SubResourceWriter {
	return observedWriter{c.Client.Status(), c}
}

func (c *observedClient) SubResource(name string) client.SubResourceClient {
	inner := c.Client.SubResource(name)
	return struct {
		client.SubResourceReader
		client.SubResourceWriter
	}{observedSubResourceReader{inner}, observedWriter{inner, c}}
}

// write reports on a write to obj. Body is what is sent and takes the reply: obj, or a subresource such as Scale.
func (c *observedClient) write(
	ctx context.Context, verb Verb, obj, body client.Object, patch client.Patch, send func() error,
) error {
	o := observer(ctx)
	if o == nil {
		return send()
	}
	kind, err := object.Kind(obj, c.Scheme())
	if err != nil {
		return send() // Which fails in the client's own words.
	}
	w := &Write{
		Host: c.host, Kind: kind, Key: client.ObjectKeyFromObject(obj), Verb: verb,
		Version: body.GetResourceVersion(), Body: func() ([]byte, error) { return json.Marshal(body) },
	}
	if patch != nil {
		w.PatchType, w.Body = patch.Type(), func() ([]byte, error) { return patch.Data(body) }
	}
	return observe(o, w, send, func() client.Object { return body })
}

func (c *observedClient) apply(
	ctx context.Context, ac runtime.ApplyConfiguration, send func(context.Context) error,
) error {
	o := observer(ctx)
	if o == nil {
		return send(ctx)
	}
	sent := metadataOf(ac)
	w := &Write{
		Host: c.host, Kind: sent.GetObjectKind().GroupVersionKind(), Key: client.ObjectKeyFromObject(sent),
		Verb: Patch, PatchType: types.ApplyPatchType, Body: func() ([]byte, error) { return json.Marshal(ac) },
	}
	var reply bytes.Buffer
	ctx = context.WithValue(ctx, replyKey{}, &reply)
	return observe(o, w, func() error { return send(ctx) }, func() client.Object {
		result := metadataOf(ac)
		_ = json.Unmarshal(reply.Bytes(), result) // It is empty if a user's NewClient has an HTTP client of its own.
		return result
	})
}

func observe(o Observer, w *Write, send func() error, result func() client.Object) error {
	done := o.Writing(w)
	reply := Reply{Key: w.Key, Err: errNoReply}
	defer func() { done(reply) }() // Events wait for this, so a panic must not skip it.
	if reply.Err = send(); reply.Err == nil {
		obj := result()
		reply.Key, reply.Version = client.ObjectKeyFromObject(obj), obj.GetResourceVersion()
	}
	return reply.Err
}

// metadataOf goes through JSON, since apply configurations have no getter for their version.
func metadataOf(ac runtime.ApplyConfiguration) client.Object {
	var metadata metav1.PartialObjectMetadata
	if data, err := json.Marshal(ac); err == nil {
		_ = json.Unmarshal(data, &metadata) // What has no JSON form cannot be sent either.
	}
	return &metadata
}

type observedWriter struct {
	client.SubResourceWriter
	client *observedClient
}

func (w observedWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	body := cmp.Or((&client.SubResourceUpdateOptions{}).ApplyOptions(opts).SubResourceBody, obj)
	return w.client.write(ctx, Update, obj, body, nil, func() error {
		return w.SubResourceWriter.Update(ctx, obj, opts...)
	})
}

func (w observedWriter) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	body := cmp.Or((&client.SubResourcePatchOptions{}).ApplyOptions(opts).SubResourceBody, obj)
	return w.client.write(ctx, Patch, obj, body, patch, func() error {
		return w.SubResourceWriter.Patch(ctx, obj, patch, opts...)
	})
}

func (w observedWriter) Apply(
	ctx context.Context, ac runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption,
) error {
	return w.client.apply(ctx, ac, func(ctx context.Context) error { return w.SubResourceWriter.Apply(ctx, ac, opts...) })
}
