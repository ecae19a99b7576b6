package reference

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Forward returns a lookup of the targets that a referrer points at. A target with a full name need not exist.
func Forward(c cluster.Cluster, target client.Object, ref Reference) (enqueue.LookUp, error) {
	lister, err := object.NewLister(c, target)
	if err != nil {
		return nil, err
	}
	if err := ref.ValidateTarget(target); err != nil {
		return nil, err
	}
	kind, _ := object.Kind(target, c.GetScheme())
	faults := newFaultLog(ref)
	return func(ctx context.Context, referrer client.Object) (requests []reconcile.Request, _ error) {
		namespaced, err := apiutil.IsGVKNamespaced(kind, c.GetRESTMapper())
		if meta.IsNoMatchError(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		pointers, err := ref.pointers(referrer)
		if err != nil {
			faults.report(referrer, err)
		}
		search := err != nil || ref.unindexed()
		for _, p := range pointers {
			key := client.ObjectKey{Name: p.Name}
			if namespaced {
				key.Namespace = p.Namespace
			}
			if p.Selector != nil || namespaced && p.Namespace == "" {
				search = true
			} else if p.allows(kind.GroupKind()) {
				requests = append(requests, reconcile.Request{NamespacedName: key})
			}
		}
		if !search {
			return requests, nil
		}
		targets, listErr := lister.Shared(ctx)
		targets = slices.DeleteFunc(targets, func(t client.Object) bool {
			return err == nil && !ref.reaches(pointers, referrer, t, kind.GroupKind())
		})
		return append(requests, enqueue.Requests(targets)...), listErr
	}, nil
}
