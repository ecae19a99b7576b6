package main

import (
	"context"
	"errors"

	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
	"github.com/quietwatch/quietwatch/external"
)

// buckets is the external.Client.
type buckets struct {
	api   cloud.Client
	keyed bool // sends the attempt as an idempotency key
}

func (b buckets) Create(ctx context.Context, obj *v1.Bucket, attempt string) (string, error) {
	order := cloud.Order{
		Versioning: obj.Spec.Versioning,
		Tags:       map[string]string{"attempt": attempt, "owner": obj.Namespace + "/" + obj.Name},
	}
	if b.keyed {
		order.Key = attempt
	}
	bucket, err := b.api.Create(ctx, order)
	if errors.Is(err, cloud.ErrRefused) { // the one error after which there is surely no bucket
		return "", external.Rejected(err)
	}
	return bucket.ID, err
}

func (b buckets) Observe(ctx context.Context, obj *v1.Bucket, id string) (external.Observation, error) {
	obj.Status.ID = id
	bucket, err := b.api.Get(ctx, id)
	if err != nil {
		return external.Observation{}, ignoreNotFound(err)
	}
	return external.Observation{Exists: true, Ready: true, UpToDate: bucket.Versioning == obj.Spec.Versioning}, nil
}

func (b buckets) Update(ctx context.Context, obj *v1.Bucket, id string) error {
	return b.api.SetVersioning(ctx, id, obj.Spec.Versioning)
}

func (b buckets) Delete(ctx context.Context, _ *v1.Bucket, id string) error {
	return ignoreNotFound(b.api.Delete(ctx, id))
}

// searchable is an external.Finder as well.
type searchable struct{ buckets }

func (s searchable) Find(ctx context.Context, _ *v1.Bucket, attempt string) (string, bool, error) {
	found, err := s.api.Search(ctx, "attempt", attempt)
	if err != nil || len(found) == 0 {
		return "", false, err
	}
	return found[0].ID, true, nil
}

func ignoreNotFound(err error) error {
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	return err
}
