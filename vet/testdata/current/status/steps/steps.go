package steps

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func Fetch[T client.Object](ctx context.Context, c client.Reader, obj T) T {
	_ = c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	return obj
}

func Available(status appsv1.DeploymentStatus) bool { return status.AvailableReplicas > 0 }
