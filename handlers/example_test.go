package handlers_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/handlers"
)

func ExampleReference_Or() {
	secretsOfPod := handlers.ByPath("spec.imagePullSecrets").Or(handlers.ByPath("spec.volumes[*].secret.secretName"))
	fmt.Println(secretsOfPod)
	// Output: ByPath("spec.imagePullSecrets").Or(ByPath("spec.volumes[*].secret.secretName"))
}

func ExampleEnqueueMapped() {
	toTenant := handlers.EnqueueMapped(func(_ context.Context, obj client.Object) ([]reconcile.Request, error) {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: obj.GetLabels()["tenant"]}}}, nil
	})

	q := priorityqueue.New[reconcile.Request]("")
	defer q.ShutDown()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"tenant": "acme"}}}
	toTenant.Create(context.Background(), event.CreateEvent{Object: secret}, q)
	request, _ := q.Get()
	fmt.Println(request.Name)
	// Output: acme
}
