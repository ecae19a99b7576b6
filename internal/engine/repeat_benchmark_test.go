package engine

import (
	"hash/maphash"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/repeats"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

// BenchmarkJudgeARepeat is all that Adaptive adds to an event of a three-container Pod that it postpones. The baseline
// finds the same paths through JSON.
func BenchmarkJudgeARepeat(b *testing.B) {
	before, after := testapi.Pod("p"), testapi.Pod("p")
	after.ResourceVersion, after.Status.Conditions[1].LastProbeTime = "2", metav1.Now()
	after.Status.ContainerStatuses[2].RestartCount++
	e := &informerEvent{kind: journal.Update, before: before, object: after}
	c := &Controller{journal: journal.New("bench", false), repeats: repeats.New(time.Hour), gate: newGate("bench", nil)}
	c.gate.wrap(workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]()))
	defer c.gate.ShutDown()
	w := &Watch{Rule: &Rule{}, seed: maphash.MakeSeed(), account: c.journal.Watch("", "", schema.GroupVersionKind{})}
	w.controller.Store(c)
	var all, postponed float64
	ns := testcache.Race(b, func() { compare.Everything.Diff(before, after, maxChanges) }, func() {
		q := w.queueFor(e, false)
		if all++; w.mayPostpone(e, passed) {
			q.update = &postponable{watch: w}
		}
		if q.postponeRepeat(theRequest, priorityqueue.AddOpts{}, ordinary, 0) {
			postponed++
		} else {
			c.repeats.Begin(theRequest)
			c.repeats.Idle(theRequest, false)
		}
	})
	b.ReportMetric(postponed/all, "share-postponed")
	b.ReportMetric(ns[1], "ns/repeat")
	b.ReportMetric(ns[0]/ns[1], "x-faster-than-json")
}
