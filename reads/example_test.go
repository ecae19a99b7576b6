package reads_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/quietwatch/quietwatch/reads"
)

func ExampleSelect() {
	// In a reconcile, these are its context and the manager's client.
	ctx, c := context.Background(), fake.NewFakeClient(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"},
		Data:       map[string]string{"logLevel": "debug", "banner": "Sale!"},
	})

	// A new log level wakes this request. A new banner does not.
	level, err := reads.Select(ctx, c, client.ObjectKey{Namespace: "shop", Name: "settings"}, &corev1.ConfigMap{},
		func(cm *corev1.ConfigMap) string { return cm.Data["logLevel"] })
	fmt.Println(level, err)
	// Output: debug <nil>
}
