// Package standin holds controllers that play the parts of a cluster which a bare API server lacks. docs/testing.md
// lists where they differ from the real ones, and the test of this package compares them with those.
package standin

import (
	"context"
	"errors"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object"
)

const (
	fieldManager = "quietwatch-stand-in"
	// remembered is how many objects have their last status remembered.
	remembered = 100_000
)

// cluster is what the workload controllers share. They take turns and read from the API server, so that one reconcile
// finishes a rollout, and an operator sees the same states in every run.
type cluster struct {
	client.Client // reads from the API server
	cache         client.Reader

	turn     sync.Mutex
	statuses *lru.Cache // UID to lastStatus
	started  *lru.Cache // the UID of a Pod to its images, and of a claim to its size
	named    *lru.Cache // the UID of an owner to how many names its Pods have used
	ended    *lru.Cache // the UID of a Job to its Pods that have ended
}

func newCluster(mgr manager.Manager) (*cluster, error) {
	scheme := mgr.GetScheme()
	// Others may be reading the scheme, so it is changed only if it must be.
	for _, obj := range []client.Object{&corev1.Pod{}, &appsv1.Deployment{}, &batchv1.Job{}} {
		if _, _, unknown := scheme.ObjectKinds(obj); unknown != nil {
			if err := clientgoscheme.AddToScheme(scheme); err != nil {
				return nil, err
			}
		}
	}
	live, err := client.New(mgr.GetConfig(), client.Options{
		Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
	})
	if err != nil {
		return nil, err
	}
	return &cluster{
		Client: client.WithFieldOwner(live, fieldManager), cache: mgr.GetCache(),
		statuses: lru.New(remembered), started: lru.New(remembered), named: lru.New(remembered),
		ended: lru.New(remembered),
	}, nil
}

// Workloads is envtest.Workloads.
func Workloads(mgr manager.Manager) error {
	c, err := newCluster(mgr)
	if err != nil {
		return err
	}
	pod, revision := &corev1.Pod{}, &appsv1.ControllerRevision{}
	return errors.Join(c.addKubelet(mgr),
		named(mgr, &appsv1.Deployment{}).Owns(&appsv1.ReplicaSet{}).
			Watches(pod, handler.EnqueueRequestsFromMapFunc(deploymentOf)).Complete(syncing(c, c.syncDeployment)),
		named(mgr, &appsv1.ReplicaSet{}).Owns(pod).Complete(syncing(c, c.syncBareReplicaSet)),
		named(mgr, &appsv1.StatefulSet{}).Owns(pod).Owns(revision).Complete(syncing(c, c.syncStatefulSet)),
		named(mgr, &appsv1.DaemonSet{}).Owns(pod).Owns(revision).
			Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(c.daemonSets)).Complete(syncing(c, c.syncDaemonSet)),
		named(mgr, &batchv1.Job{}).Owns(pod).Complete(syncing(c, c.syncJob)),
	)
}

// Kubelet adds only what runs Pods and binds claims, which kube-controller-manager cannot do.
func Kubelet(mgr manager.Manager) error {
	c, err := newCluster(mgr)
	if err != nil {
		return err
	}
	return c.addKubelet(mgr)
}

func named(mgr manager.Manager, kind client.Object) *builder.Builder {
	gvk, _ := object.Kind(kind, mgr.GetScheme()) // The builder reports that error.
	return builder.ControllerManagedBy(mgr).Named("stand-in-" + strings.ToLower(gvk.Kind)).For(kind).
		WithOptions(controller.Options{SkipNameValidation: ptr.To(true)})
}

// syncing makes a reconciler that reads the object from the API server, and has the cluster to itself.
func syncing[T any, P interface {
	*T
	client.Object
}](c *cluster, sync func(context.Context, P) error) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		c.turn.Lock()
		defer c.turn.Unlock()
		obj := P(new(T))
		if err := c.Get(ctx, request.NamespacedName, obj); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		err := sync(ctx, obj)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // The event of that change wakes it again.
			err = nil
		}
		return reconcile.Result{}, err
	}
}

// deploymentOf goes by the name of the Pod's ReplicaSet, which ends in the hash of its template.
func deploymentOf(_ context.Context, pod client.Object) []reconcile.Request {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "ReplicaSet" || !strings.Contains(owner.Name, "-") {
		return nil
	}
	name := owner.Name[:strings.LastIndex(owner.Name, "-")]
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: pod.GetNamespace(), Name: name}}}
}

func (c *cluster) daemonSets(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
	var sets appsv1.DaemonSetList
	_ = c.cache.List(ctx, &sets) // Until it has synced, its own first list wakes them.
	for _, set := range sets.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&set)})
	}
	return requests
}
