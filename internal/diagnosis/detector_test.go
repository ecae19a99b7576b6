package diagnosis

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

var widgets = schema.GroupKind{Kind: "Widget"}

// stage gives a Detector reconciles that each write the status of one Widget.
type stage struct {
	*Detector
	version int
}

func newStage() *stage { return &stage{Detector: New("test", logr.Discard())} }

func (s *stage) reconcile(name string, selfWoken bool, do func(*Run)) {
	r := &Run{Request: client.ObjectKey{Namespace: "shop", Name: name}, Began: time.Now()}
	s.Begin(r)
	do(r)
	s.End(r, Ending{ByOthers: !selfWoken, ByOwnWrite: func(schema.GroupKind) bool { return selfWoken }})
}

func (s *stage) write(r *Run, uid types.UID, from, to testapi.Status) {
	before, after := &testapi.Widget{Status: from}, &testapi.Widget{Status: to}
	s.version += 2
	before.UID, before.ResourceVersion = uid, strconv.Itoa(s.version-1)
	after.UID, after.ResourceVersion = uid, strconv.Itoa(s.version)
	changes, _ := compare.Changes(before, after, 32)
	s.Changed(r, Write{
		Object: Object{widgets, r.Request}, Before: before, After: after, Changes: changes, Status: true,
		ChangedByOthers: func(string) bool { return true },
	})
}

func TestAFightNeedsOneUIDAndTenMinutesAndIsListedForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := NewWithT(t), newStage()
		rounds := func(pause time.Duration, uids ...types.UID) {
			for _, uid := range uids {
				time.Sleep(pause)
				s.reconcile("w", false, func(r *Run) {
					s.write(r, uid, testapi.Status{Value: "theirs"}, testapi.Status{Value: "ours"})
				})
			}
		}
		rounds(time.Second, "a", "a", "b", "b", "c")
		rounds(6*time.Minute, "d", "d", "d", "d")
		g.Expect(s.List()).To(BeEmpty())
		rounds(3*time.Minute, "d")
		time.Sleep(59 * time.Minute)
		g.Expect(s.List()).To(ConsistOf(HaveField("Reason", Fight)))
		time.Sleep(time.Minute)
		g.Expect(s.List()).To(BeEmpty())
	})
}

func TestATimestampInSecondsIsALoopOnlyIfEachReconcileMovesIt(t *testing.T) {
	for took, loops := range map[time.Duration]bool{300 * time.Millisecond: false, time.Second: true} {
		synctest.Test(t, func(t *testing.T) {
			s, stored := newStage(), testapi.Status{Value: time.Now().Add(-time.Hour).Format(time.RFC3339)}
			stamp := func(r *Run) {
				time.Sleep(took)
				now := testapi.Status{Value: time.Now().Format(time.RFC3339)}
				if now.Value != stored.Value {
					s.write(r, "a", stored, now)
				}
				stored = now
			}
			for range 50 { // Now and then the second reconcile ends in the next second.
				s.reconcile("w", false, stamp)
				s.reconcile("w", true, stamp)
				s.reconcile("w", true, stamp)
				time.Sleep(time.Minute)
			}
			NewWithT(t).Expect(len(s.List()) > 0).To(Equal(loops), "reconciles of %s", took)
		})
	}
}

// visit reconciles many objects. Each writes its status, has a delete refused, and looks for an optional object.
func (s *stage) visit(objects int) {
	for i := range objects {
		name := fmt.Sprint("widget-", i)
		s.reconcile(name, false, func(r *Run) {
			s.write(r, types.UID(name), testapi.Status{}, testapi.Status{Value: name, Phase: "Ready", ObservedGeneration: 1})
			s.Refused(r, Object{widgets, r.Request}, "delete")
			s.NotFound(r, Object{schema.GroupKind{Kind: "Secret"}, r.Request})
		})
	}
}

func TestMoreObjectsThanFitStillShowTheirProblem(t *testing.T) {
	g, s := NewWithT(t), newStage()
	for range refusedRow {
		s.visit(5000)
	}
	g.Expect(s.List()).To(ContainElement(HaveField("Reason", Refused)))
	g.Expect([]int{s.rows.Len(), s.histories.Len(), s.missing.requests.Len(), s.missing.awaited.Len()}).
		To(Equal([]int{s.rows.limit, s.histories.limit, s.missing.requests.limit, s.missing.requests.limit}))
}

func TestOnlyASampleOfManyWritesIsExamined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, examined := newStage(), 0
		s.reconcile("w", false, func(r *Run) {
			for range 10_000 {
				if s.Examines(r, widgets) {
					examined++
					same := &testapi.Widget{}
					s.Sent(r, Sent{Object: Object{Kind: widgets}, Before: same, After: same, Body: []byte("{}")})
				}
			}
		})
		NewWithT(t).Expect(examined).To(And(BeNumerically(">", 100), BeNumerically("<", 400)))
	})
}

// BenchmarkDiagnosisMemory measures what a Detector holds for each of 20,000 objects, with all its tables full.
func BenchmarkDiagnosisMemory(b *testing.B) {
	const objects = 20_000
	var held float64
	for b.Loop() {
		before, s := testcache.Heap(), newStage()
		s.visit(objects)
		held = testcache.Heap() - before
		s.Sweep()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(held/objects, "bytes/object")
}
