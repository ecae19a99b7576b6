package differential_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// habits vary the reconciler. Upstream's builder gets the same ones.
type habits struct {
	// readsEverything makes its output depend on what may be postponed: another writer's status, and noise.
	readsEverything bool
	// writesAlways makes it write the child and the status on every run, changed or not.
	writesAlways bool
	// losesContext makes it write with context.TODO().
	losesContext bool
	// pausable says that a predicate on For drops the events of a Widget with the pause label.
	pausable bool
	// requeues makes it ask for another run within milliseconds, after it has created or removed a worker.
	requeues bool
	// evicts makes its workers Pods, which it removes by eviction. Only upstream's builder watches those.
	evicts bool
}

// reconciler gives each Widget a ConfigMap and a status with its value and its Secret's, and as many workers with
// generated names as its size says. A label is copied to the status alone. It reads from the cache, and trusts the
// other writer's event after a conflict.
type reconciler struct {
	client.Client
	habits
	world *world
}

// contextless is a client whose callers have forgotten to pass the reconcile's context to their writes.
type contextless struct{ client.Client }

func (c contextless) Create(_ context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.Client.Create(context.TODO(), obj, opts...)
}

func (c contextless) Update(_ context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return c.Client.Update(context.TODO(), obj, opts...)
}

func (c contextless) Patch(_ context.Context, obj client.Object, p client.Patch, opts ...client.PatchOption) error {
	return c.Client.Patch(context.TODO(), obj, p, opts...)
}

func (c contextless) Delete(_ context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.Client.Delete(context.TODO(), obj, opts...)
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if request.Name == tick {
		return reconcile.Result{}, nil
	}
	if r.world.total.reconciles.Add(1); r.losesContext {
		r.Client = contextless{r.Client}
	}
	var result reconcile.Result
	err := r.converge(ctx, request.NamespacedName, &result)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		err = nil
	}
	return result, err
}

func (r reconciler) converge(ctx context.Context, key client.ObjectKey, result *reconcile.Result) error {
	w, secret := &testapi.Widget{}, &corev1.Secret{}
	if err := r.Get(ctx, key, w); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := r.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: w.Spec.SecretName}, secret); err != nil {
		return err
	}
	want := r.wanted(w, secret)
	if err := cmp.Or(r.writeChild(ctx, w, want), r.scale(ctx, w, result)); err != nil {
		return err
	}
	if w.Status.Value == want && w.Status.Phase == w.Labels["note"] && !r.writesAlways {
		return nil
	}
	if r.losesContext {
		ctx = context.TODO()
	}
	patch := client.MergeFrom(w.DeepCopy())
	if w.Status.Value, w.Status.Phase = want, w.Labels["note"]; patches(w.Name) {
		return r.Status().Patch(ctx, w, patch)
	}
	return r.Status().Update(ctx, w)
}

func (h habits) wanted(w *testapi.Widget, secret *corev1.Secret) string {
	want := w.Spec.Value + "/" + string(secret.Data["v"])
	if h.readsEverything {
		// Most changes of these make no difference, so that they are repeats until one does.
		want += fmt.Sprint("/", w.Status.Heartbeat/8)
		for _, condition := range w.Status.Conditions {
			want += fmt.Sprint("/", condition.LastTransitionTime.Unix()/8)
		}
	}
	return want
}

// patches says that the Widget's writes are patches with no lock. Those of the others are updates.
func patches(widget string) bool { return widget[len(widget)-1]%2 == 0 }

func (r reconciler) writeChild(ctx context.Context, w *testapi.Widget, want string) error {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
	write := controllerutil.CreateOrUpdate
	if patches(w.Name) {
		write = controllerutil.CreateOrPatch
	}
	result, err := write(ctx, r.Client, child, func() error {
		child.Data = map[string]string{"v": want}
		return ctrl.SetControllerReference(w, child, r.Scheme())
	})
	switch {
	case err != nil || result != controllerutil.OperationResultNone || !r.writesAlways:
		return err
	case patches(w.Name):
		return r.Patch(ctx, child, merge(`{"data":{"v":%q}}`, want))
	}
	return r.Update(ctx, child)
}

// workers lists the workers of a Widget, by name.
func (h habits) workers(ctx context.Context, c client.Reader, w *testapi.Widget) (found []client.Object, _ error) {
	var list client.ObjectList = &corev1.ConfigMapList{}
	if h.evicts {
		list = &corev1.PodList{}
	}
	if err := c.List(ctx, list, client.InNamespace(w.Namespace), client.MatchingLabels{"worker-of": w.Name}); err != nil {
		return nil, err
	}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		found = append(found, item.(client.Object))
		return nil
	})
	slices.SortFunc(found, func(a, b client.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found, err
}

func (r reconciler) scale(ctx context.Context, w *testapi.Widget, result *reconcile.Result) error {
	workers, err := r.workers(ctx, r.Client, w)
	if err != nil || len(workers) == int(w.Spec.Size) {
		return err
	}
	if r.requeues {
		result.RequeueAfter = 5 * time.Millisecond
	}
	for _, worker := range workers[min(int(w.Spec.Size), len(workers)):] {
		if r.evicts {
			err = r.SubResource("eviction").Create(ctx, worker, &policyv1.Eviction{})
		} else {
			err = r.Delete(ctx, worker)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for range int(w.Spec.Size) - len(workers) {
		named := metav1.ObjectMeta{
			Namespace: w.Namespace, GenerateName: w.Name + "-", Labels: map[string]string{"worker-of": w.Name},
		}
		var worker client.Object = &corev1.ConfigMap{ObjectMeta: named}
		if r.evicts {
			containers := []corev1.Container{{Name: "c", Image: "i"}}
			worker = &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{Containers: containers}}
		}
		if err := cmp.Or(ctrl.SetControllerReference(w, worker, r.Scheme()), r.Create(ctx, worker)); err != nil {
			return err
		}
		r.world.countSurplus(w)
	}
	return nil
}
