package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Source returns a watch like the one that [Builder.Watches] adds. Use it to add a watch to a running controller, to
// watch another cluster, or with another builder.
//
// Each source can serve only one controller. Postponing, [IgnoreOwnWrites], and the wait until the cache contains your
// own writes work only in a controller that this package built.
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
