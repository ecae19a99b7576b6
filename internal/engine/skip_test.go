package engine_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// skipping runs a controller whose every reconcile updates its Widget to no effect. Sends reports whether the next
// reconcile sends that update.
func skipping(t *testing.T, test func(b *bubble, sends func() bool)) {
	var p poker
	var self *bubble
	configure := func(b *builder.Builder) *builder.Builder { return b.SkipNoOpWrites().WatchesRawSource(&p) }
	inBubble(t, configure, func(ctx context.Context, _ int, _ func()) (reconcile.Result, error) {
		w := widget("a")
		if self.GetClient().Get(ctx, client.ObjectKeyFromObject(w), w) == nil {
			_ = self.GetClient().Update(ctx, w) // A test may have made it fail.
		}
		return done, nil
	}, func(b *bubble) {
		self, b.writer.noOp = b, true
		b.create("a")
		test(b, func() bool {
			before := b.writer.count()
			p.poke("a", 0)
			return b.writer.count() > before
		})
	})
}

func TestARequestThatUsedAProofWakesOnceWhenThatExpires(t *testing.T) {
	skipping(t, func(b *bubble, sends func() bool) {
		for range 7 { // A resync would come after nine hours.
			sent := b.writer.count()
			time.Sleep(8*minute - second)
			b.Expect(sends()).To(BeFalse())
			b.Expect(b.during("a", func() { time.Sleep(time.Hour) })).To(Equal(1))
			b.Expect(b.writer.count()).To(Equal(sent + 1))
			b.Expect(sends()).To(BeTrue(), "the new proof has expired unused")
		}
	})
}

func TestNothingIsSkippedWhileAnUnansweredWriteMayLand(t *testing.T) {
	skipping(t, func(b *bubble, sends func() bool) {
		b.writer.failure = context.DeadlineExceeded
		b.Expect(b.GetClient().Update(context.Background(), widget("a"))).NotTo(Succeed())
		b.writer.mu.Lock()
		b.writer.failure = nil
		b.writer.mu.Unlock()
		time.Sleep(minute)
		b.Expect([]bool{sends(), sends()}).To(Equal([]bool{true, true}))
		time.Sleep(minute + second)
		b.Expect([]bool{sends(), sends()}).To(Equal([]bool{true, false}))
	})
}

// The watch may lag by any time, so a change that arrives later may still have come before the skip.
func TestTheFirstChangeAfterASkipWakesWhateverTheRule(t *testing.T) {
	for name, c := range map[string]struct {
		arrives time.Duration
		status  bool
	}{
		"just after it":   {second, false},
		"after an outage": {7 * minute, false},
		"of status alone": {second, true},
	} {
		t.Run(name, func(t *testing.T) {
			var self *bubble
			var p poker
			unheard := func(b *builder.Builder) *builder.Builder {
				return b.SkipNoOpWrites().WatchesRawSource(&p).Watches(&testapi.Gadget{}, &handler.Funcs{})
			}
			child := &testapi.Gadget{ObjectMeta: widget("child").ObjectMeta}
			inBubble(t, unheard, func(ctx context.Context, _ int, _ func()) (reconcile.Result, error) {
				cached := &testapi.Gadget{}
				err := self.GetClient().Get(ctx, client.ObjectKey{Namespace: "shop", Name: "child"}, cached)
				return done, cmp.Or(err, self.GetClient().Update(ctx, cached))
			}, func(b *bubble) {
				self, b.writer.noOp = b, true
				b.edit(child, func() {})
				p.poke("a", 0)
				p.poke("a", 0)
				b.Expect(b.writer.sent).To(Equal(1), "the second update is skipped")
				time.Sleep(c.arrives)
				b.Expect(b.during("a", func() {
					for range 3 { // The reconcile for the first sends its write, so the others wake nothing.
						b.edit(child, func() {
							if child.Status.Heartbeat++; !c.status {
								child.Spec.Size++
							}
						})
					}
				})).To(Equal(1))
			})
		})
	}
}
