package envtest

import (
	"errors"
	"fmt"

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
			o.standIns, err = o.tracker.NewManager(o.admin, o.forStandIns, true)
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
