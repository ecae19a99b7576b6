package builder

import (
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/postpone"
	"github.com/quietwatch/quietwatch/internal/tracking"
	"github.com/quietwatch/quietwatch/reads"
)

// WatchesReads wakes a request when something changes that its last reconcile read through the manager's client or
// cache. See package [reads]. It needs [Instrument].
//
// If the cache has ReaderFailOnMissingInformer, a cached read still fails unless its kind has a watch or an informer.
func (b *Builder) WatchesReads(opts ...reads.Option) *Builder {
	b.tracksReads = true
	for _, opt := range opts {
		b.readOptions = append(b.readOptions, tracking.Option(opt))
	}
	return b
}

func (b *Builder) planReads(p *plan) {
	var primary client.Object
	if p.primary != nil {
		primary = p.primary.Object
	}
	var err error
	if p.tracker, err = tracking.New(b.mgr, primary, b.readOptions); err != nil {
		p.fail(fmt.Errorf("%s: %w", viaReads, err))
		return
	}
	if cache := intercept.Of(b.mgr); cache == nil {
		p.fail(needsInstrument(string(viaReads)))
	} else if cache.NeedsInformers() {
		p.warn("%s starts no informer while the cache has ReaderFailOnMissingInformer, so a read fails unless its "+
			"kind has one. Give each kind that is read a watch, or call the cache's GetInformer for it", viaReads)
	}
	rule := "every event of what was read" + p.postponing.Reach(postpone.Watch{}).Describe()
	if live := p.tracker.LiveKinds(); len(live) > 0 {
		rule += ", via metadata for " + strings.Join(live, ", ")
	}
	p.extras = append(p.extras, fmt.Sprintf("%s: %s", viaReads, rule))
}

func needsInstrument(feature string) error {
	return errors.New(feature + " needs to see the reconciler's reads and writes (pass the manager's options " +
		"through builder.Instrument, after you set NewCache and NewClient)")
}
