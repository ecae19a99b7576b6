package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Source is a watch such as Watches makes, for a running controller, another cluster or another builder.
//
// It serves one controller. [IgnoreOwnWrites] and the guard against stale reads work only in a controller that
// this package built.
func Source(
	c cluster.Cluster, kind client.Object, h handler.EventHandler, opts ...WatchesOption,
) (source.SyncingSource, error) {
	if object.IsNil(c) {
		return nil, object.ErrNoCluster
	}
	d := declaration{settings: gather(opts, WatchesOption.applyToWatches), method: viaSource, object: kind, handler: h}
	w, err := newWatch(c, d, nil)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// quietController makes sources that are added later known to its runner.
type quietController struct {
	controller.Controller
	runner *runner
}

func (c quietController) Watch(src source.Source) error {
	if w, ok := src.(*watch); ok {
		w.runner.CompareAndSwap(nil, c.runner)
	}
	return c.Controller.Watch(src)
}
