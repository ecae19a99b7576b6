package engine

import (
	"context"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// Instrument is builder.Instrument.
func Instrument(opts manager.Options) manager.Options {
	return intercept.Options(opts, func(cache *intercept.Cache, host string) intercept.Follower {
		c := &Controller{cache: cache, host: host, replies: lru.New(rememberedReplies)}
		c.journal = cache.Journals.Unattributed()
		c.watches.Store(&[]*Watch{})
		return unattributed{c}
	})
}

// unattributed counts the writes that no reconcile of this module's builder has made. Its controller has no name and no
// watch, and only describes them.
type unattributed struct{ *Controller }

func (unattributed) Preceding(context.Context, *intercept.Write) error { return nil }

func (u unattributed) Writing(sent *intercept.Write) func(intercept.Reply) {
	if sent.DryRun {
		return func(intercept.Reply) {}
	}
	w := u.describe(sent, postpone.Manager)
	return func(reply intercept.Reply) {
		u.complete(w, reply)
		u.journal.Wrote(sent.Kind.GroupKind(), sent.VerbName(), w.result)
	}
}
