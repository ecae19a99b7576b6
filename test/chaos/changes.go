package main

import (
	"context"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
)

// change is something that a person does to an object, which may be gone.
type change func(context.Context, *v1.Bucket) error

// changeSome changes a tenth of a share. It alternates between a recent object, whose outcome may be unknown, and any
// object.
func (t *modeRun) changeSome(ctx context.Context, apply change, share int) error {
	for i := 0; t.fed > 0 && i <= (share-1)/10; i++ {
		among := []int{min(share, t.fed), t.fed}[i%2]
		if err := apply(ctx, t.object(t.fed-1-t.random.IntN(among))); err != nil {
			return err
		}
	}
	return nil
}

func spare(context.Context, *v1.Bucket) error { return nil }

// delete spares an object that has lost its finalizer. No operator can clean up after that one.
func (t *modeRun) delete(ctx context.Context, obj *v1.Bucket) error {
	err := t.env.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	if err == nil && (len(obj.Finalizers) > 0 || !t.replaced.Has(obj.Name)) {
		err = t.env.Client.Delete(ctx, obj)
	}
	return client.IgnoreNotFound(err)
}

// replace does what kubectl replace does, which drops the annotations and the finalizer.
func (t *modeRun) replace(ctx context.Context, obj *v1.Bucket) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := t.env.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil || obj.DeletionTimestamp != nil {
			return err
		}
		t.replaced.Insert(obj.Name)
		obj.Annotations, obj.Finalizers = nil, nil
		return t.env.Client.Update(ctx, obj)
	}))
}
