package reference

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// Index finds the referrers of a target. It is a field index of the cache, so it changes together with the cached
// objects: by the time a reconcile can read a reference, a lookup finds it.
//
// Its values are "namespace/name"; "/name" for that name in any namespace; "*/name" for a cluster-scoped target; and
// everyTarget. For a selector, an encoding of the selector replaces the name.
type Index struct {
	cluster  cluster.Cluster
	referrer client.Object
	ref      Reference
	lister   object.Lister
	targets  object.Lister // of the only kind that is looked up, if the reference is not indexed
	target   client.Object // may be nil
	field    string
	// progress says how far the watch of a kind has come. It is nil unless the kinds are optional.
	progress func(kind client.Object) (served, synced bool)
	// namespacedTargets is true if the index can omit the values that only cluster-scoped targets need.
	namespacedTargets bool

	registering sync.Mutex
	registered  atomic.Bool

	// Each flag is set once any referrer needs an additional lookup, or an exact check of the results.
	anyNamespace, anyTarget, anyQualified atomic.Bool
	selectors                             keySets
	faults                                faultLog
}

const everyTarget = "?"

// NewIndex checks the reference. Target is an object of the only kind that will be looked up, or nil.
func NewIndex(c cluster.Cluster, referrer client.Object, ref Reference, target client.Object) (*Index, error) {
	lister, err := object.NewLister(c, referrer)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(ref.Validate(referrer), ref.ValidateTarget(target)); err != nil {
		return nil, err
	}
	ix := &Index{cluster: c, referrer: object.Empty(referrer), ref: ref, lister: lister, faults: newFaultLog(ref)}
	ix.field = fmt.Sprintf("quietwatch.dev/%p", ix) // An index in the cache keeps ix alive, so its address is unique.
	if target != nil {
		ix.target = object.Empty(target)
		// A kind that is not served yet may turn out to be of either scope.
		ix.namespacedTargets, _ = apiutil.IsObjectNamespaced(target, c.GetScheme(), c.GetRESTMapper())
		if ref.unindexed() {
			ix.targets, err = object.NewLister(c, target)
		}
	}
	return ix, err
}

// Prepare adds the index to the cache, and fails while the referrer's kind is not served. If the cache is running
// and has not synced that kind, it leaves the index to the first lookup: in controller-runtime v0.23, IndexField
// would wait for the sync, which may never happen.
func (ix *Index) Prepare(ctx context.Context) error {
	if _, err := ix.cluster.GetCache().GetInformer(ctx, ix.referrer, cache.BlockUntilSynced(false)); err != nil {
		return fmt.Errorf("indexing %T: %w", ix.referrer, err)
	}
	withoutWaiting, cancel := context.WithCancel(ctx)
	cancel()
	_ = ix.register(withoutWaiting) // A lookup tries again, and reports the error.
	return nil
}

// register adds the index to the cache, unless it is there.
func (ix *Index) register(ctx context.Context) error {
	if ix.registered.Load() {
		return nil
	}
	// If IndexField itself waited and gave up, only some namespaces would have the index, and a retry would conflict.
	if _, err := ix.cluster.GetCache().GetInformer(ctx, ix.referrer); err != nil {
		return fmt.Errorf("indexing %T: %w", ix.referrer, err)
	}
	ix.registering.Lock()
	defer ix.registering.Unlock()
	if !ix.registered.Load() {
		err := ix.cluster.GetFieldIndexer().IndexField(context.WithoutCancel(ctx), ix.referrer, ix.field, ix.values)
		if err != nil {
			return fmt.Errorf("indexing %T: %w", ix.referrer, err)
		}
		ix.registered.Store(true)
	}
	return nil
}

func (ix *Index) values(referrer client.Object) []string {
	pointers, err := ix.ref.pointers(referrer)
	if err != nil {
		ix.faults.report(referrer, err)
		ix.anyTarget.Store(true)
		return []string{everyTarget}
	}
	var values []string
	for _, p := range pointers {
		names := []string{p.Name}
		if p.Selector != nil {
			names = ix.selectors.add(p.Selector)
		}
		for _, name := range names {
			values = append(values, p.Namespace+"/"+name)
			if !ix.namespacedTargets {
				values = append(values, "*/"+name)
			}
		}
		if p.Namespace == "" {
			ix.anyNamespace.Store(true)
		}
		if p.Kind != "" || p.Group != nil || p.Selector != nil {
			ix.anyQualified.Store(true)
		}
	}
	return values
}

// Referrers returns the objects that point at target. They are the cache's own, and must not be changed.
func (ix *Index) Referrers(ctx context.Context, target client.Object) ([]client.Object, error) {
	if _, synced := ix.progressOf(ix.referrer); !synced {
		return nil, nil
	}
	if err := ix.register(ctx); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found []client.Object
	var err error
	if !ix.ref.unindexed() {
		found, err = ix.candidates(ctx, target)
	}
	if err != nil || ix.ref.unindexed() {
		// A function that returns different results for the same object leaves stale keys, which break the index permanently.
		// A plain list still works.
		if found, err = ix.lister.Shared(ctx); err != nil {
			return nil, fmt.Errorf("finding referrers by %s: %w", ix.ref, err)
		}
	} else if !ix.anyQualified.Load() {
		return found, nil
	}
	kind, _ := object.Kind(target, ix.cluster.GetScheme())
	return slices.DeleteFunc(found, func(referrer client.Object) bool {
		return !ix.ref.pointsAt(referrer, target, kind.GroupKind())
	}), nil
}

func (ix *Index) candidates(ctx context.Context, target client.Object) ([]client.Object, error) {
	value := cmp.Or(target.GetNamespace(), "*") + "/" + target.GetName()
	// This waits for the cache to fill, and so must come before the flags are read.
	found, err := ix.lister.Shared(ctx, client.MatchingFields{ix.field: value})
	if err != nil {
		return nil, err
	}
	further := ix.furtherValues(target)
	if len(further) == 0 {
		return found, nil
	}
	for _, value := range further {
		more, err := ix.lister.Shared(ctx, client.MatchingFields{ix.field: value})
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return distinct(found), nil
}

func (ix *Index) furtherValues(target client.Object) (values []string) {
	selectors := ix.selectors.namesFor(target.GetLabels())
	for _, name := range selectors {
		values = append(values, cmp.Or(target.GetNamespace(), "*")+"/"+name)
	}
	if ix.anyNamespace.Load() {
		for _, name := range append(selectors, target.GetName()) {
			values = append(values, "/"+name)
		}
	}
	if ix.anyTarget.Load() {
		values = append(values, everyTarget)
	}
	return values
}

// Repointed reports whether an update made the referrer point elsewhere, or whether it may have.
func (ix *Index) Repointed(ctx context.Context, before, after client.Object) bool {
	was, errBefore := ix.ref.pointers(before)
	is, errAfter := ix.ref.pointers(after)
	if errBefore != nil && errAfter != nil {
		return compare.Desired.Differs(before, after)
	}
	if errBefore != nil || errAfter != nil || !compare.Equal(was, is) {
		return true
	}
	if served, _ := ix.progressOf(ix.target); !ix.ref.unindexed() || !served {
		return false
	}
	if ix.targets.WouldWait(ctx) { // That would hold up every event of the referrers.
		return compare.Desired.Differs(before, after)
	}
	targets, err := ix.targets.Shared(ctx)
	return err != nil || slices.ContainsFunc(targets, func(target client.Object) bool {
		return ix.ref.matches(before, target) != ix.ref.matches(after, target)
	})
}

func (ix *Index) progressOf(kind client.Object) (served, synced bool) {
	if ix.progress == nil {
		return true, true
	}
	return ix.progress(kind)
}

func distinct(objects []client.Object) []client.Object {
	seen := sets.New[client.ObjectKey]()
	return slices.DeleteFunc(objects, func(obj client.Object) bool {
		key := client.ObjectKeyFromObject(obj)
		defer seen.Insert(key)
		return seen.Has(key)
	})
}
