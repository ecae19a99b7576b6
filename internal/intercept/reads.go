package intercept

import (
	"context"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Read is a Get or a List about to be made.
type Read struct {
	Into runtime.Object // the object or the list
	Key  client.ObjectKey
	List []client.ListOption
	// IsList distinguishes a List without options from a Get.
	IsList bool
	// Subresource says that it gets a subresource of the object, which no cache holds.
	Subresource bool
}

// Kind returns the kind of what is read, or false if the client will refuse the read.
func (r Read) Kind(scheme *runtime.Scheme) (schema.GroupVersionKind, bool) {
	if object.IsNil(r.Into) {
		return schema.GroupVersionKind{}, false
	}
	kind, err := apiutil.GVKForObject(r.Into, scheme)
	if r.IsList {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	return kind, err == nil
}

// ReadObserver watches the reads of one reconcile.
type ReadObserver interface {
	// Reading is called before a read from the cache. It may return another reader to use instead.
	Reading(ctx context.Context, read Read) (instead client.Reader, err error)
	// Asking is called before a read through the client, which may or may not reach the cache. Live is true if
	// the read is tracked even if it does not.
	Asking(ctx context.Context, read Read) (live bool, err error)
	// Bypassed is called if another read has not reached the cache. If it returns true, Asking now tracks such reads.
	Bypassed(ctx context.Context, read Read) (again bool)
	// Answered is called after a live read, if it succeeded or returned NotFound.
	Answered(ctx context.Context, read Read, found bool)
	// Cache returns the cache whose reads are observed.
	Cache() *Cache
	// Traffic stands for the client whose reads are observed.
	Traffic() *Traffic
}

func readObserver(ctx context.Context) ReadObserver {
	if o := observer(ctx); o != nil {
		return o.Reads()
	}
	return nil
}

// ObservesReads reports whether reads with ctx are observed.
func ObservesReads(ctx context.Context) bool { return readObserver(ctx) != nil }

// probe is a context that learns whether a read reached the cache. The client's options cannot tell, since a
// user's NewClient may change them.
type probe struct {
	context.Context
	read    Read
	reached atomic.Bool
}

type probeKey struct{}

func (p *probe) Value(key any) any {
	if key == (probeKey{}) {
		return p
	}
	return p.Context.Value(key)
}

func (c *observedClient) Get(
	ctx context.Context, key client.ObjectKey, obj client.Object, o ...client.GetOption,
) error {
	return c.ask(ctx, Read{Into: obj, Key: key}, func(ctx context.Context) error {
		return c.Client.Get(ctx, key, obj, o...)
	})
}

func (c *observedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.ask(ctx, Read{Into: list, List: opts, IsList: true}, func(ctx context.Context) error {
		return c.Client.List(ctx, list, opts...)
	})
}

type observedSubResourceReader struct {
	client.SubResourceReader
	client *observedClient
}

func (r observedSubResourceReader) Get(
	ctx context.Context, obj, subResource client.Object, opts ...client.SubResourceGetOption,
) error {
	read := Read{Into: obj, Key: client.ObjectKeyFromObject(obj), Subresource: true}
	return r.client.ask(ctx, read, func(ctx context.Context) error {
		return r.SubResourceReader.Get(ctx, obj, subResource, opts...)
	})
}

func (c *observedClient) ask(ctx context.Context, read Read, send func(context.Context) error) error {
	o := readObserver(ctx)
	if o == nil || o.Traffic() != &c.traffic {
		return send(ctx)
	}
	live, err := o.Asking(ctx, read)
	if err != nil {
		return err
	}
	p := &probe{Context: ctx, read: read}
	err = send(p)
	switch answered := client.IgnoreNotFound(err) == nil; {
	case live && answered:
		o.Answered(ctx, read, err == nil)
	case !live && !p.reached.Load() && (answered || meta.IsNoMatchError(err)) && o.Bypassed(ctx, read):
		return c.ask(ctx, read, send) // A change may have come before the read was tracked.
	}
	return err
}

// Get implements client.Reader.
func (c *Cache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := c.read(ctx, Read{Into: obj, Key: key}, func(r client.Reader) error { return r.Get(ctx, key, obj, opts...) })
	if err != nil && apierrors.IsNotFound(err) {
		if o := observer(ctx); o != nil {
			o.NotFound(c, key, obj)
		}
	}
	return err
}

// List implements client.Reader.
func (c *Cache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	read := Read{Into: list, List: opts, IsList: true}
	return c.read(ctx, read, func(r client.Reader) error { return r.List(ctx, list, opts...) })
}

// GetInformer tracks a read that is about to fail because its kind is absent. With upstream's read-your-writes option,
// the client asks for the informer first, and such a read never reaches Get or List.
func (c *Cache) GetInformer(
	ctx context.Context, obj client.Object, opts ...cache.InformerGetOption,
) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	if p, reading := ctx.Value(probeKey{}).(*probe); reading && meta.IsNoMatchError(err) {
		if err := c.read(ctx, p.read, func(client.Reader) error { return nil }); err != nil {
			return nil, err
		}
		return c.Cache.GetInformer(ctx, obj, opts...) // The kind may have come before the read was tracked.
	}
	return informer, err
}

func (c *Cache) read(ctx context.Context, read Read, from func(client.Reader) error) error {
	o := readObserver(ctx)
	if o == nil || o.Cache() != c {
		return from(c.Cache)
	}
	p, throughClient := ctx.Value(probeKey{}).(*probe)
	if throughClient {
		p.reached.Store(true)
	}
	instead, err := o.Reading(ctx, read)
	switch {
	case err != nil:
		return err
	case instead == nil:
		return from(c.Cache)
	}
	if err = from(instead); !throughClient && client.IgnoreNotFound(err) == nil {
		o.Answered(ctx, read, err == nil)
	}
	return err
}
