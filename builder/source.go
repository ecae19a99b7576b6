package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Source is a watch such as Watches makes, for a running controller, another cluster or another builder.
//
// It serves one controller. [IgnoreOwnWrites] and the wait for own writes work only in a controller that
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
