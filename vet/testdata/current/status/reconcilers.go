package status

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/current/status/api"
)

var (
	c         client.Client
	clientset kubernetes.Interface
)

// waits reads a Deployment's status through a method, and writes that of its own kind.
type waits struct{}

func (r *waits) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	_ = c.Get(ctx, req.NamespacedName, &app)
	if r.ready(ctx, req, 3) {
		app.Status.Phase = "Ready"
	}
	return ctrl.Result{}, c.Status().Update(ctx, &app)
}

func (r *waits) ready(ctx context.Context, req ctrl.Request, tries int) bool {
	var d appsv1.Deployment
	_ = c.Get(ctx, req.NamespacedName, &d)
	return d.Status.ReadyReplicas > 0 || tries > 0 && r.ready(ctx, req, tries-1)
}

type embeds struct{ *waits }

type ofObject struct{}

func (ofObject) Reconcile(ctx context.Context, _ *api.App) (ctrl.Result, error) {
	var pods corev1.PodList
	_ = c.List(ctx, &pods)
	return ctrl.Result{Requeue: pods.Items[0].Status.Phase != corev1.PodRunning}, nil
}

func readsDatabase(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_, _ = controllerutil.CreateOrUpdate(ctx, c, db, nil)
	return ctrl.Result{Requeue: !db.DeepCopy().Ready()}, nil
}

func readsApp(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	_ = c.Get(ctx, req.NamespacedName, &app)
	return ctrl.Result{Requeue: app.Status.Phase == ""}, nil
}

func usesClientset(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod, _ := clientset.CoreV1().Pods(req.Namespace).Get(ctx, req.Name, metav1.GetOptions{})
	return ctrl.Result{Requeue: pod.Status.StartTime.IsZero()}, nil
}

func getPod(ctx context.Context) *corev1.Pod {
	var pod corev1.Pod
	_ = c.Get(ctx, client.ObjectKey{}, &pod)
	return &pod
}

func readsSpec(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{Requeue: getPod(ctx).Spec.NodeName == ""}, nil
}

func logs(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	ctrl.LoggerFrom(ctx).Info("Found", "phase", string(getPod(ctx).Status.Phase))
	return ctrl.Result{}, nil
}

func fetchesNothing(context.Context, ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{Requeue: new(corev1.Pod).Status.Phase == ""}, nil
}

func setsGate(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	pod := getPod(ctx)
	if len(pod.Status.Conditions) > 0 {
		pod.Status.Conditions[0].Status = corev1.ConditionTrue
	}
	return ctrl.Result{}, c.Status().Update(ctx, pod)
}

func replacesStatus(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	if pod := getPod(ctx); pod.Status.Phase == "" {
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	}
	return ctrl.Result{}, nil
}

func patchesStatus(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	if pod := getPod(ctx); pod.Status.Phase == "" {
		_ = c.Status().Patch(ctx, pod, client.RawPatch(client.Merge.Type(), []byte(`{"status":{"phase":"Pending"}}`)))
	}
	return ctrl.Result{}, nil
}

func setsByPointer(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var db api.Database
	if _ = c.Get(ctx, req.NamespacedName, &db); len(db.Status.Conditions) == 0 {
		meta.SetStatusCondition(&db.Status.Conditions, metav1.Condition{})
		_ = c.Status().Update(ctx, &db)
	}
	return ctrl.Result{}, nil
}

func setsByMethod(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var db api.Database
	if _ = c.Get(ctx, req.NamespacedName, &db); len(db.Status.Conditions) == 0 {
		db.Status.Set(metav1.Condition{})
		_ = c.Status().Update(ctx, &db)
	}
	return ctrl.Result{}, nil
}

func readsNamespace(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var namespace corev1.Namespace
	_ = c.Get(ctx, req.NamespacedName, &namespace)
	return ctrl.Result{Requeue: namespace.Status.Phase == corev1.NamespaceTerminating}, nil
}
