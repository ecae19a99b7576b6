package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/envtest/internal/standin"
	"github.com/quietwatch/quietwatch/internal/object"
)

// A wipe takes more than one pass if the API server needs time to remove an object, as it does for a CRD.
const wipePasses, wipePause = 20, 20 * time.Millisecond

var (
	errNotRestored = errors.New("the cluster could not be restored")
	events         = corev1.SchemeGroupVersion.WithResource("events")
)

// objects holds nil for one that has been deleted.
type objects map[effect.Ref]*unstructured.Unstructured

// cluster finds what has changed by listing, so that it also sees the writes of clients that the harness did not make.
type cluster struct {
	judge    *effect.Judge
	original objects
	events   objects // those that were there at the start

	mu      sync.Mutex
	kinds   map[schema.GroupResource]schema.GroupVersionKind
	changes sets.Set[schema.GroupResource] // the kinds that are known to change
}

func newCluster(ctx context.Context, admin *rest.Config) (*cluster, error) {
	admin = effect.Unrestricted(admin)
	httpClient, err := rest.HTTPClientFor(admin)
	if err != nil {
		return nil, err
	}
	mapper, errMapper := apiutil.NewDynamicRESTMapper(admin, httpClient)
	judge, errJudge := effect.NewJudge(admin, mapper)
	d, err := discovery.NewDiscoveryClientForConfigAndClient(admin, httpClient)
	if err = errors.Join(err, errMapper, errJudge); err != nil {
		return nil, err
	}
	c := &cluster{judge: judge, changes: sets.New[schema.GroupResource](), events: objects{}}
	if c.kinds, err = standin.Deletable(d); err != nil {
		return nil, err
	}
	if c.original, err = c.list(ctx, true); err != nil {
		return nil, err
	}
	return c, c.listKind(ctx, effect.Ref{Resource: events}, c.events)
}

func (c *cluster) mapper(*rest.Config, *http.Client) (meta.RESTMapper, error) {
	return c.judge.Mapper, nil
}

// note makes sure that the kind of a written object is listed from now on.
func (c *cluster) note(ref effect.Ref) {
	if ref.Kind.Empty() || object.StoresNoState(ref.Kind.GroupKind()) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	resource := ref.Resource.GroupResource()
	if c.changes.Insert(resource); c.kinds[resource].Empty() {
		c.kinds[resource] = ref.Kind
	}
}

// list returns the objects of all kinds, or only of those that are known to change.
func (c *cluster) list(ctx context.Context, all bool) (objects, error) {
	c.mu.Lock()
	kinds := maps.Clone(c.kinds)
	if !all {
		maps.DeleteFunc(kinds, func(r schema.GroupResource, _ schema.GroupVersionKind) bool { return !c.changes.Has(r) })
	}
	c.mu.Unlock()
	found := objects{}
	for resource, kind := range kinds {
		if err := c.listKind(ctx, effect.Ref{Resource: resource.WithVersion(kind.Version), Kind: kind}, found); err != nil {
			return nil, err
		}
	}
	for ref := range c.original {
		if _, listed := kinds[ref.Resource.GroupResource()]; listed && found[ref] == nil {
			found[ref] = nil
		}
	}
	return found, nil
}

func (c *cluster) listKind(ctx context.Context, ref effect.Ref, into objects) error {
	list, err := c.judge.Client.Resource(ref.Resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return client.IgnoreNotFound(err) // Its CRD has gone.
	}
	for i := range list.Items {
		ref.Key = client.ObjectKeyFromObject(&list.Items[i])
		into[ref] = &list.Items[i]
	}
	return nil
}

// changed returns the objects that are not as they were at the start.
func (c *cluster) changed(ctx context.Context, all bool) (objects, error) {
	found, err := c.list(ctx, all)
	maps.DeleteFunc(found, func(ref effect.Ref, obj *unstructured.Unstructured) bool {
		original := c.original[ref]
		return obj != nil && original != nil && obj.GetResourceVersion() == original.GetResourceVersion() ||
			isServers(cmp.Or(obj, original))
	})
	for ref := range found {
		c.note(ref)
	}
	return found, err
}

// isServers reports whether only the API server has written the object, such as its Lease or a Service's IPAddress.
func isServers(obj *unstructured.Unstructured) bool {
	managers := obj.GetManagedFields()
	return len(managers) > 0 && !slices.ContainsFunc(managers, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != "kube-apiserver" && !strings.HasPrefix(e.Manager, "api-priority-and-fairness")
	})
}

func (c *cluster) ownedKinds() []schema.GroupVersionKind {
	kinds := sets.New[schema.GroupVersionKind]()
	for ref, obj := range c.original {
		if len(obj.GetOwnerReferences()) > 0 {
			kinds.Insert(ref.Kind)
		}
	}
	return kinds.UnsortedList()
}

func (c *cluster) anyReplaced(found objects) bool {
	for ref, obj := range found {
		if obj != nil && c.original[ref] != nil && obj.GetUID() != c.original[ref].GetUID() {
			return true
		}
	}
	return false
}

// wipe removes what has been made since the start, and puts the rest back. No controller may be running.
func (c *cluster) wipe(ctx context.Context, tracker *settle.Tracker, all bool) (err error) {
	for pass := range wipePasses {
		var found objects
		found, err = c.changed(ctx, all)
		if err == nil && !all && c.anyReplaced(found) { // Its dependents, of any kind, have been given its new UID.
			all = true
			found, err = c.changed(ctx, all)
		}
		if err != nil {
			break
		}
		var writes []effect.Write
		for ref, obj := range found {
			if pass > 0 && obj != nil && c.original[ref] != nil {
				c.original[ref] = obj // It is as before, apart from what the server assigns.
			} else {
				writes = append(writes, effect.Write{Ref: ref, Before: c.original[ref], After: obj})
			}
		}
		if len(writes) == 0 {
			return nil
		}
		time.Sleep(time.Duration(pass) * wipePause)
		if err = audit.Undo(ctx, tracker, c.judge, writes, c.ownedKinds()); err != nil {
			break
		}
		err = errors.New("it does not go")
	}
	left, _ := c.changed(ctx, all) // It only adds to the error.
	var names []string
	for ref := range left {
		names = append(names, id{ref.Kind.GroupKind(), ref.Key}.String())
	}
	slices.Sort(names)
	return fmt.Errorf("%w. Look at %q, and check that your webhooks let the admin undo a run: %w",
		errNotRestored, names[:min(len(names), writesShown)], err)
}

// sweep is the last wipe. It looks at every kind, and removes the Events too.
func (c *cluster) sweep(ctx context.Context) error {
	now := objects{}
	err := cmp.Or(c.wipe(ctx, settle.NewTracker(), true), c.listKind(ctx, effect.Ref{Resource: events}, now))
	for ref := range now {
		if c.events[ref] == nil && err == nil {
			err = c.judge.Client.Resource(events).Namespace(ref.Key.Namespace).Delete(ctx, ref.Key.Name, metav1.DeleteOptions{})
		}
	}
	return err
}
