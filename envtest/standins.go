package envtest

import (
	"errors"
	"fmt"
	"maps"

	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/envtest/internal/standin"
)

// StandIn adds ordinary controllers that play a part of the cluster, or of another operator. [Workloads] and
// [GarbageCollector] are two, and you can write your own. Give them to [Operator.AddStandIns].
type StandIn func(manager.Manager) error

// Workloads makes Deployments, StatefulSets and DaemonSets roll out at once, with the status, revisions, ReplicaSets,
// Pods and claims that the real controllers would leave. Their names are the same in every run. Pods become running and
// ready, and terminating ones go. Jobs become active, and end only when the test ends their Pods.
//
// A status that a test or an audit has set stays until the object's spec changes.
func Workloads(mgr manager.Manager) error { return standin.Workloads(mgr) }

// GarbageCollector follows owner references, with background, foreground and orphan deletion. It watches the metadata
// of every kind.
func GarbageCollector(mgr manager.Manager) error { return standin.GarbageCollector(mgr) }

// AddStandIns sets stand-ins up. Call it before Start.
//
// They run in a manager of their own, with the operator's scheme and namespaces, and with its config without the
// impersonation. They react while a reconcile of the operator is running. Every step waits for them, but their
// reconciles and writes are not the operator's.
func (o *Operator) AddStandIns(standIns ...StandIn) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cancel != nil {
		return errors.New("envtest: AddStandIns: the operator has started: call it before Start")
	}
	for i, add := range standIns {
		if add == nil {
			return fmt.Errorf("envtest: AddStandIns: stand-in %d is nil", i+1)
		}
		if o.standIns == nil {
			o.standIns, err = o.newStandInManager()
		}
		if err == nil {
			err = add(o.standIns)
		}
		if err != nil {
			return fmt.Errorf("envtest: AddStandIns: stand-in %d: %w", i+1, err)
		}
	}
	return nil
}

func (o *Operator) newStandInManager() (manager.Manager, error) {
	cfg := rest.CopyConfig(o.admin)
	cfg.Wrap(o.tracker.NoteStandInWrites)
	opts := manager.Options{
		Scheme: o.Manager.GetScheme(), Logger: o.Manager.GetLogger().WithName("stand-ins").V(1),
	}
	opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = "0", ptr.To(true)
	opts.Cache.DefaultNamespaces, opts.Cache.NewInformer = o.namespaces, o.tracker.Informers(opts.Scheme, nil)
	mgr, err := manager.New(cfg, opts)
	if err != nil {
		return nil, err
	}
	return &observedManager{Manager: mgr, tracker: o.tracker, standIn: true},
		mgr.Add(lifetime{o.tracker, o.tracker.Busy("the stand-ins to start their cache")})
}

// namespacesOf returns those that a cache covers for any kind, without their selectors. It is nil for all.
func namespacesOf(opts cache.Options) map[string]cache.Config {
	named := maps.Clone(opts.DefaultNamespaces)
	for _, byObject := range opts.ByObject {
		if len(named) > 0 {
			maps.Copy(named, byObject.Namespaces)
		}
	}
	if _, all := named[cache.AllNamespaces]; all || len(named) == 0 {
		return nil
	}
	for namespace := range named {
		named[namespace] = cache.Config{}
	}
	return named
}
