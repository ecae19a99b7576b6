package builder

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/engine"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// newWatch returns the watch together with any mistakes in it. The watch is nil only if its kind is unknown.
func newWatch(c cluster.Cluster, d declaration, filters []predicate.Predicate) (*engine.Watch, error) {
	w, err := engine.NewWatch(c, string(d.method), d.object, d.onlyMetadata)
	if err != nil {
		return nil, err
	}
	w.Handler, w.Optional, w.Retiring = d.handler, d.optional, d.retiring
	if err = setRule(w.Rule, d, filters, w.Object); err == nil {
		err = w.CheckKind()
	}
	if (d.method == viaWatches || d.method == viaSource) && object.IsNil(d.handler) {
		err = errors.Join(err, errors.New("the handler is nil (pass an event handler)"))
	} else if checked, ok := d.handler.(enqueue.Checked); ok {
		err = errors.Join(err, checked.Check(w.Object))
	}
	if d.ignoreOwnWrites {
		if w.OwnWrites = engine.IgnoreOwnWrites; d.method == viaFor {
			w.OwnWrites = engine.IgnoreOwnStatus
		}
		if intercept.Of(c) == nil {
			err = errors.Join(err, needsInstrument("IgnoreOwnWrites"))
		}
	}
	return w, w.Mistake(err)
}
