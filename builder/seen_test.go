package builder_test

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

// seenWrite is a write to a kind that the controller reads but does not watch.
type seenWrite struct {
	// object returns what is written, after creating it if need be. It is also the form in which it is read.
	object func(context.Context) client.Object
	write  func(context.Context, client.Client, client.Object) error
	// shows gets the cached object, or nil.
	shows func(client.Object) bool
	cache cache.Options
}

func present(obj client.Object) bool { return obj != nil }
func absent(obj client.Object) bool  { return obj == nil }

func smallTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "a"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}
}

func created(ctx context.Context, obj client.Object, further ...Act) client.Object {
	Do(ctx, append([]Act{Create(obj)}, further...)...)
	return obj
}

func scheduledPod() *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: Meta("p"), Spec: smallTemplate().Spec}
	pod.Spec.NodeName = "node"
	return pod
}

var _ = DescribeTable("a reconcile after a short RequeueAfter sees", func(ctx SpecContext, s seenWrite) {
	obj := s.object(ctx)
	op := NewOperator(func(opts *manager.Options) { opts.Cache.ByObject = s.cache.ByObject })
	c, w, seen := op.Manager.GetClient(), Widget("w", testapi.Spec{}), make(chan bool, 10)
	var runs atomic.Int32
	Do(ctx, Create(w))
	run(ctx, op, widgets(op, noStatus), reconcile.Func(
		func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			cached := object.Empty(obj)
			err := c.Get(ctx, KeyOf(obj), cached)
			if apierrors.IsNotFound(err) {
				cached, err = nil, nil
			}
			if seen <- s.shows(cached); runs.Add(1) == 2 {
				return reconcile.Result{RequeueAfter: time.Millisecond}, cmp.Or(err, s.write(ctx, c, obj))
			}
			return reconcile.Result{}, err
		}))
	Proxy.DelayWatches(200 * time.Millisecond)
	Do(ctx, Resize(w))
	for _, shown := range []bool{false, false, true} {
		Eventually(seen).Should(Receive(Equal(shown)))
	}
	Expect(runs.Load()).To(BeEquivalentTo(3))
},
	Entry("a create", seenWrite{
		object: func(context.Context) client.Object { return Secret("s") }, shows: present,
		write: func(ctx context.Context, c client.Client, obj client.Object) error { return c.Create(ctx, obj) },
	}),
	Entry("a create without its context", seenWrite{
		object: func(context.Context) client.Object { return Secret("s") }, shows: present,
		write: func(_ context.Context, c client.Client, obj client.Object) error {
			return c.Create(context.TODO(), obj)
		},
	}),
	Entry("a typed create in the informer of the metadata", seenWrite{
		object: func(context.Context) client.Object {
			kind := metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}
			return &metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: Meta("s")}
		},
		write: func(ctx context.Context, c client.Client, _ client.Object) error { return c.Create(ctx, Secret("s")) },
		shows: present,
	}),
	Entry("a create under a field selector that is no path", seenWrite{
		object: func(context.Context) client.Object {
			job := &batchv1.Job{ObjectMeta: Meta("j"), Spec: batchv1.JobSpec{Template: smallTemplate()}}
			job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
			return job
		},
		write: func(ctx context.Context, c client.Client, obj client.Object) error { return c.Create(ctx, obj) },
		shows: present,
		cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&batchv1.Job{}: {Field: fields.OneTermEqualSelector("status.successful", "0")},
		}},
	}),
	Entry("a DeleteAllOf", seenWrite{
		object: func(ctx context.Context) client.Object { return created(ctx, Secret("s"), Create(Secret("other"))) },
		write: func(ctx context.Context, c client.Client, obj client.Object) error {
			return c.DeleteAllOf(ctx, obj, client.InNamespace(Namespace), client.MatchingFields{"metadata.name": "s"})
		},
		shows: absent,
	}),
	Entry("an eviction", seenWrite{
		object: func(ctx context.Context) client.Object { return created(ctx, scheduledPod()) },
		write: func(ctx context.Context, c client.Client, obj client.Object) error {
			return c.SubResource("eviction").Create(ctx, obj, &policyv1.Eviction{})
		},
		shows: object.Terminating,
	}),
	Entry("a forced delete of a terminating Pod", seenWrite{
		object: func(ctx context.Context) client.Object { return created(ctx, scheduledPod(), Delete(scheduledPod())) },
		write: func(ctx context.Context, c client.Client, obj client.Object) error {
			return c.Delete(ctx, obj, client.GracePeriodSeconds(0))
		},
		shows: absent,
	}),
	Entry("a patch of scale with no body", seenWrite{
		object: func(ctx context.Context) client.Object {
			return created(ctx, &appsv1.Deployment{ObjectMeta: Meta("d"), Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: smallTemplate().Labels}, Template: smallTemplate(),
			}})
		},
		write: func(ctx context.Context, c client.Client, obj client.Object) error {
			three := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":3}}`))
			return c.SubResource("scale").Patch(ctx, obj.DeepCopyObject().(client.Object), three)
		},
		shows: func(obj client.Object) bool { return *obj.(*appsv1.Deployment).Spec.Replicas == 3 },
	}),
	Entry("the removal of the last finalizer of a Namespace, which has no grace period", seenWrite{
		object: func(ctx context.Context) client.Object {
			ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace + "-x", Finalizers: []string{"a.example/a"}}}
			ns = Live(ctx, created(ctx, ns, Delete(ns))).(*corev1.Namespace)
			ns.Spec.Finalizers = nil
			Expect(Env.Client.SubResource("finalize").Update(ctx, ns)).To(Succeed())
			return ns
		},
		write: func(ctx context.Context, c client.Client, obj client.Object) error {
			obj.SetFinalizers(nil)
			return c.Update(ctx, obj)
		},
		shows: absent,
	}),
)
