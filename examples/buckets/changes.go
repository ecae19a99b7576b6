package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
	"github.com/quietwatch/quietwatch/handlers"
)

// followChanges returns a source that wakes a Bucket when the cloud says that its bucket has changed.
func followChanges(ctx context.Context, mgr ctrl.Manager, api cloud.Client) (*handlers.Trigger, error) {
	trigger, err := handlers.NewTrigger(mgr, &v1.Bucket{}, func(b *v1.Bucket) []string {
		if b.ID() == "" {
			return nil
		}
		return []string{b.ID()}
	})
	if err != nil {
		return nil, err
	}
	// Get the cursor before the first reconciles, which see every earlier change.
	cursor, err := api.Cursor(ctx)
	if err != nil {
		return nil, fmt.Errorf("reaching the cloud (start it, or set -cloud): %w", err)
	}
	return trigger, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			var err error
			if cursor, err = relay(ctx, api, trigger, cursor); ctx.Err() == nil {
				mgr.GetLogger().Error(err, "Lost the cloud's changes; trying again")
			}
		}, time.Second)
		return nil
	}))
}

// relay runs until an error, and returns the cursor up to which every change is queued.
func relay(ctx context.Context, api cloud.Client, trigger *handlers.Trigger, cursor int) (int, error) {
	for {
		changes, err := api.Changes(ctx, cursor)
		if err != nil {
			return cursor, err
		}
		for _, id := range changes.IDs {
			if _, err := trigger.Notify(ctx, id); err != nil {
				return cursor, err
			}
		}
		cursor = changes.Cursor
	}
}
