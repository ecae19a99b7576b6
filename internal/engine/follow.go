package engine

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// Writing implements intercept.Observer.
func (r *run) Writing(sent *intercept.Write) (done func(intercept.Reply)) {
	switch {
	case sent.DryRun:
		return func(intercept.Reply) {}
	case r.ended.Load(): // A goroutine has kept the context.
		return r.follow(sent, postpone.Manager)
	}
	return r.follow(sent, postpone.Own)
}

// follow describes a write, and gives that description to everything that needs it.
func (r *run) follow(sent *intercept.Write, writer postpone.Writer) (done func(intercept.Reply)) {
	c := r.controller
	r.wrote.Store(true)
	counts := r.unwanted != nil && writer != postpone.Claimed && storesState(sent) && r.isUnexcused()
	w, turn := c.describe(sent, writer), c.waits.prepare(sent)
	var ledgers []func()
	if sent.Verb != intercept.Act {
		for _, watch := range c.watchesOf(sent) {
			ledgers = append(ledgers, r.enter(watch, w))
		}
	}
	if c.skipsNoOps {
		sent.KeepBody()
	}
	examined := r.examine(w)
	return func(reply intercept.Reply) {
		c.complete(w, reply)
		if writer != postpone.Claimed {
			c.journal.Wrote(sent.Kind.GroupKind(), sent.VerbName(), w.result)
		}
		if w.outcome == conflicted {
			r.conflicted.Store(true)
		}
		counts = counts && w.result == journal.Changed && r.unwanted.changed.Load() == nil
		if (counts || !r.worked.Load()) && r.isWork(w) {
			if r.worked.Store(true); counts {
				r.unwanted.changed.CompareAndSwap(nil, &sent.Kind.Kind)
			}
		}
		if r.diagnose(w, examined); c.skipsNoOps {
			r.learn(w)
		}
		c.expect(r.request, w, turn)
		for _, done := range ledgers { // This comes last, because it may wake the request.
			done()
		}
	}
}

// watchesOf returns the watches that can see the write's event.
func (c *Controller) watchesOf(sent *intercept.Write) (watches []*Watch) {
	for _, w := range c.watching() {
		if w.Kind.GroupKind() == sent.Kind.GroupKind() && w.cluster.GetConfig().Host == sent.Host {
			watches = append(watches, w)
		}
	}
	return watches
}

// informersOf returns the informers of the write's kind, in the manager's cache and in the caches of the watches.
func (c *Controller) informersOf(sent *intercept.Write) (informers []*intercept.Informer) {
	kind := sent.Kind.GroupKind()
	if c.host == sent.Host {
		informers = c.cache.InformersOf(kind)
	}
	for _, w := range c.watchesOf(sent) {
		if !slices.Contains(informers, w.informer) {
			informers = slices.Concat(informers, w.cache.InformersOf(kind))
		}
	}
	return informers
}

// claim is called for a write that has no reconcile's context. Any reconcile that is running may have made it.
func (c *Controller) claim(sent *intercept.Write) (followers []intercept.Follower) {
	runs := c.running.all()
	if sent.DryRun || len(runs) == 0 {
		return nil
	}
	likely, others := c.likelyWriter(sent), bystanders{controller: c}
	if likely != nil {
		followers = append(followers, claimant{likely})
	}
	if others.runs = slices.DeleteFunc(runs, func(r *run) bool { return r == likely }); len(others.runs) > 0 {
		followers = append(followers, others)
	}
	return followers
}

// likelyWriter returns the running reconcile of the written object, or of its owner, or nil.
func (c *Controller) likelyWriter(sent *intercept.Write) (r *run) {
	if c.primary == nil || !c.primary.attached.Load() {
		return nil
	}
	kind := c.primary.Kind.GroupKind()
	if sent.Kind.GroupKind() == kind {
		r = c.running.get(c.primary.keyOf(sent.Key))
	}
	owners := sent.Owners
	if len(owners) == 0 && sent.All == nil { // A patch needs no more than a name.
		if cached := c.describe(sent, postpone.Claimed).before; cached != nil {
			owners = cached.GetOwnerReferences()
		}
	}
	for _, owner := range owners {
		if r == nil && kindOf(owner) == kind {
			r = c.running.get(c.primary.keyOf(client.ObjectKey{Namespace: sent.Key.Namespace, Name: owner.Name}))
		}
	}
	return r
}

func kindOf(owner metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

// claimant is a reconcile that is likely to have made a write without its context.
type claimant struct{ *run }

func (c claimant) Preceding(_ context.Context, sent *intercept.Write) error {
	return c.run.Preceding(c.run, sent)
}

func (c claimant) Writing(sent *intercept.Write) func(intercept.Reply) {
	return c.follow(sent, postpone.Claimed)
}

// bystanders are the other reconciles that may have made it. They only wait for it.
type bystanders struct {
	controller *Controller
	runs       []*run
}

func (bystanders) Preceding(context.Context, *intercept.Write) error { return nil }

func (b bystanders) Writing(sent *intercept.Write) func(intercept.Reply) {
	c := b.controller
	w, turn := c.describe(sent, postpone.Manager), c.waits.prepare(sent)
	return func(reply intercept.Reply) {
		c.complete(w, reply)
		for _, r := range b.runs {
			if c.expect(r.request, w, turn); w.result == journal.Changed && storesState(sent) {
				r.mayHaveWorked.Store(true)
			}
		}
	}
}
