package engine

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
)

// books is a ledger with one watch, and writes and events for one object.
type books struct {
	*WithT
	ledger
	watch *Watch
}

var (
	theKey     = client.ObjectKey{Namespace: "shop", Name: "child"}
	theRequest = reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop", Name: "owner"}}
)

func withBooks(t *testing.T, test func(*books)) {
	synctest.Test(t, func(t *testing.T) {
		test(&books{WithT: NewWithT(t), watch: &Watch{informer: &intercept.Informer{}}})
	})
}

func at(version string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: theKey.Namespace, Name: theKey.Name, UID: "first", ResourceVersion: version,
	}}
}

func updateTo(version string) *informerEvent {
	return &informerEvent{kind: journal.Update, object: at(version)}
}

func (b *books) begin() *flight {
	f := &flight{watch: b.watch, request: theRequest, name: theKey.Name}
	b.send(f, &atomic.Bool{})
	return f
}

func (b *books) end(f *flight, how outcome, version string) []decision {
	decisions, _ := b.reply(f, theKey, &pending{outcome: how, version: version, uid: "first", replied: time.Now()})
	return decisions
}

func (b *books) wrote(how outcome, version string) { b.end(b.begin(), how, version) }

// see returns the event's decision for the request, which is zero if there is none.
func (b *books) see(e *informerEvent) decision {
	if b.count(b.watch, e.object) {
		if decisions := b.observe(b.watch, e); len(decisions) > 0 {
			return decisions[0]
		}
	}
	return decision{}
}

func (b *books) expectEmpty() {
	b.THelper()
	b.Expect([]int{len(b.flights), b.objects.Len(), b.requests.Len()}).To(HaveEach(0))
}

func TestWhatAnEventMeansForAWrite(t *testing.T) {
	replaced, terminating := updateTo("7"), updateTo("7")
	replaced.object.SetUID("second")
	terminating.object.SetDeletionTimestamp(ptr.To(metav1.Now()))
	removal := &informerEvent{kind: journal.Delete, object: at("7")}
	tombstone := &informerEvent{kind: journal.Delete, object: at("3"), tombstone: true}
	for name, c := range map[string]struct {
		outcome          outcome
		version          string
		event            *informerEvent
		own, wake, stays bool
	}{
		"an earlier version":              {stored, "5", updateTo("4"), false, false, true},
		"its version":                     {stored, "5", updateTo("5"), true, false, false},
		"a relist past it":                {stored, "5", updateTo("12"), false, true, false},
		"a relist that finds it gone":     {stored, "5", tombstone, false, true, false},
		"it leaves the cache's selector":  {stored, "7", removal, false, false, false},
		"no number, and the same":         {stored, "b", updateTo("b"), true, false, false},
		"no number, and another":          {stored, "b", updateTo("a"), false, true, true},
		"a delete, and the object stays":  {deleted, "5", updateTo("6"), false, false, true},
		"a delete, and it goes":           {deleted, "5", removal, false, false, false},
		"a delete, and it is terminating": {deleted, "5", terminating, false, false, false},
		"a delete, and it is replaced":    {deleted, "5", replaced, false, false, false},
		"a delete, and an earlier one":    {deleted, "9", removal, false, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			withBooks(t, func(b *books) {
				b.wrote(c.outcome, c.version)
				d := b.see(c.event)
				b.Expect([]bool{d.own != nil, d.wake, b.objects.Len() > 0}).To(Equal([]bool{c.own, c.wake, c.stays}))
				if !c.stays {
					b.expectEmpty()
				}
			})
		})
	}
}

func TestAnEventThatComesBeforeTheReplyIsDecidedWithIt(t *testing.T) {
	withBooks(t, func(b *books) {
		first, second := b.begin(), b.begin()
		b.Expect(b.see(updateTo("5")).event).To(BeNil())
		b.Expect(b.see(updateTo("6")).event).To(BeNil())
		b.Expect(b.end(second, stored, "6")).To(BeEmpty())
		decisions := b.end(first, stored, "5")
		b.Expect(decisions).To(HaveLen(2))
		for _, d := range decisions {
			b.Expect([]bool{d.own != nil, d.wake}).To(Equal([]bool{true, false}))
		}
		b.expectEmpty()
	})
}

func TestTheEventOfAWriteWakesOnlyIfAReconcileBeganWithoutIt(t *testing.T) {
	withBooks(t, func(b *books) {
		b.wrote(stored, "5")
		inFlight := b.begin()
		b.beginRun(theRequest)
		b.end(inFlight, stored, "6")
		b.wrote(stored, "7")
		b.Expect([]bool{b.see(updateTo("5")).wake, b.see(updateTo("6")).wake, b.see(updateTo("7")).wake}).
			To(Equal([]bool{true, true, false}))
	})
}

func TestAConflictWakesOnceUnlessARetryComes(t *testing.T) {
	withBooks(t, func(b *books) {
		b.wrote(conflicted, "5")
		b.Expect(b.endRun(theRequest, false)).To(BeEmpty())
		b.Expect([]bool{b.see(updateTo("5")).wake, b.see(updateTo("6")).wake, b.see(updateTo("7")).wake}).
			To(Equal([]bool{false, true, false}))

		for _, retried := range []bool{false, true} {
			b.wrote(conflicted, "7")
			b.Expect(b.see(updateTo("8")).wake).To(BeFalse(), "the reconcile may yet return an error")
			b.Expect(len(b.endRun(theRequest, retried)) > 0).To(Equal(!retried))
			b.expectEmpty()
		}
	})
}

func TestAnUnansweredWriteOutlastsOtherEvents(t *testing.T) {
	withBooks(t, func(b *books) {
		b.wrote(unanswered, "")
		for _, version := range []string{"5", "6", "7"} {
			time.Sleep(lateWindow / 2)
			b.Expect(b.see(updateTo(version)).late).NotTo(BeNil())
		}
		b.Expect(b.see(updateTo("8")).late).To(BeNil())
		b.expectEmpty()
	})
}

func TestASweepKeepsAWriteOnlyWhileItsEventIsToCome(t *testing.T) {
	for _, c := range []struct {
		outcome outcome
		cached  client.Object
		kept    bool
	}{
		{stored, at("4"), true}, {stored, at("5"), false}, {stored, at("x"), false}, {stored, nil, false},
		{deleted, at("5"), true}, {deleted, nil, false},
		{conflicted, at("5"), true}, {conflicted, at("6"), false},
		{unanswered, at("5"), true}, {unanswered, nil, false},
	} {
		withBooks(t, func(b *books) {
			b.wrote(c.outcome, "5")
			for range 4 {
				b.Expect(b.unseen()).To(HaveLen(1))
				time.Sleep(sweepInterval)
				b.sweep(b.unseen()[0], c.cached, false)
			}
			if b.Expect(len(b.unseen()) > 0).To(Equal(c.kept), "%+v", c); !c.kept {
				b.expectEmpty()
			}
		})
	}
}

func TestTheLedgerIsBounded(t *testing.T) {
	withBooks(t, func(b *books) {
		for version := range 100 {
			for _, how := range []outcome{stored, deleted, conflicted, unanswered} {
				b.wrote(how, fmt.Sprint(version+1))
			}
		}
		b.Expect(b.objects.Get(objectID{b.watch, theKey})[theRequest].writes).To(HaveLen(maxWrites))
	})
	withBooks(t, func(b *books) {
		f := b.begin()
		for version := range 2 * maxHeld {
			b.see(updateTo(fmt.Sprint(version + 1)))
		}
		decisions, wake := b.reply(f, theKey, &pending{version: fmt.Sprint(2 * maxHeld), replied: time.Now()})
		b.Expect(decisions).To(HaveLen(maxHeld))
		b.Expect(wake).To(BeTrue())
	})
}
