package testrig

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// Act is something done to the cluster from outside the operator.
type Act func(context.Context) error

// Do runs the acts in order.
func Do(ctx context.Context, acts ...Act) {
	ginkgo.GinkgoHelper()
	for _, act := range acts {
		gomega.Expect(act(ctx)).To(gomega.Succeed())
	}
}

// Create creates obj. A cluster-scoped object is deleted when the spec ends.
func Create(obj client.Object) Act {
	return func(ctx context.Context) error {
		if obj.GetNamespace() == "" {
			ginkgo.DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(Delete(obj)(ctx)) })
		}
		return Env.Client.Create(ctx, obj)
	}
}

// Delete deletes obj.
func Delete(obj client.Object) Act {
	return func(ctx context.Context) error { return Env.Client.Delete(ctx, obj) }
}

// Edit reads obj again, lets change alter it, and updates it.
func Edit(obj client.Object, change func()) Act {
	return edit(obj, change, func(ctx context.Context) error { return Env.Client.Update(ctx, obj) })
}

// EditStatus is Edit through the status subresource.
func EditStatus(obj client.Object, change func()) Act {
	return edit(obj, change, func(ctx context.Context) error { return Env.Client.Status().Update(ctx, obj) })
}

func edit(obj client.Object, change func(), write Act) Act {
	return func(ctx context.Context) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			if err := Env.Client.Get(ctx, KeyOf(obj), obj); err != nil {
				return err
			}
			change()
			return write(ctx)
		})
	}
}

// Relabel gives obj this label and no other.
func Relabel(obj client.Object, key, value string) Act {
	return Edit(obj, func() { obj.SetLabels(map[string]string{key: value}) })
}

// Annotate sets one annotation of obj.
func Annotate(obj client.Object, key, value string) Act {
	return Edit(obj, func() {
		meta := metav1.ObjectMeta{Annotations: obj.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, key, value)
		obj.SetAnnotations(meta.Annotations)
	})
}

// Rotate changes a Secret's data.
func Rotate(secret *corev1.Secret) Act {
	return Edit(secret, func() { secret.Data = map[string][]byte{"key": append(secret.Data["key"], 'x')} })
}

// Resize changes a Widget's spec.
func Resize(widget *testapi.Widget) Act { return Edit(widget, func() { widget.Spec.Size++ }) }

// Beat changes a Widget's status.
func Beat(widget *testapi.Widget) Act {
	return EditStatus(widget, func() { widget.Status.Heartbeat++ })
}

// Live reads obj again from the API server.
func Live[T client.Object](ctx context.Context, obj T) T {
	ginkgo.GinkgoHelper()
	gomega.Expect(Env.Client.Get(ctx, KeyOf(obj), obj)).To(gomega.Succeed())
	return obj
}

// KeyOf returns obj's key.
func KeyOf(obj client.Object) client.ObjectKey { return client.ObjectKeyFromObject(obj) }

// Meta names an object in the spec's namespace.
func Meta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: Namespace, Name: name} }

// Widget returns a Widget in the spec's namespace.
func Widget(name string, spec testapi.Spec) *testapi.Widget {
	return &testapi.Widget{ObjectMeta: Meta(name), Spec: spec}
}

// Secret returns a Secret in the spec's namespace.
func Secret(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: Meta(name)} }

// ConfigMap returns a ConfigMap in the spec's namespace.
func ConfigMap(name string) *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: Meta(name)} }

// Cluster returns a cluster-scoped object whose name no other spec uses.
func Cluster(name string, spec testapi.Spec) *testapi.Cluster {
	return &testapi.Cluster{ObjectMeta: metav1.ObjectMeta{Name: Namespace + "-" + name}, Spec: spec}
}
