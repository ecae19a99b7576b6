package bench

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/watch"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
)

func stream(tb testing.TB) []Event {
	tb.Helper()
	logf.SetLogger(logr.Discard()) // operator-lib logs its verdicts.
	events, err := Stream()
	if err != nil {
		tb.Fatal(err)
	}
	return events
}

func ours(f Filter) bool { return strings.HasPrefix(f.Name, "quietwatch") }

func TestQuietwatchMissesNone(t *testing.T) {
	events := stream(t)
	for _, f := range Filters() {
		_, missed := f.Mistakes(events)
		for _, e := range missed {
			report := t.Logf
			if ours(f) {
				report = t.Errorf
			}
			report("%s misses %s %s in step %q", f.Name, e.Kind, e.Type, e.Step)
		}
	}
}

// The named rules beat every peer. The general rules do not beat a peer that is quiet by missing the rollout.
func TestQuietwatchHasTheFewestNeedless(t *testing.T) {
	events := stream(t)
	for _, f := range slices.DeleteFunc(Filters(), func(f Filter) bool { return !ours(f) }) {
		needless, _ := f.Mistakes(events)
		for _, peer := range slices.DeleteFunc(Filters(), ours) {
			theirs, missed := peer.Mistakes(events)
			missesRollout := slices.ContainsFunc(missed, func(e Event) bool { return e.Kind == "Deployment" })
			if f.Name == "quietwatch-general" && missesRollout {
				continue
			}
			if len(needless) >= len(theirs) {
				t.Errorf("%s has %d needless wakes, and %s has %d", f.Name, len(needless), peer.Name, len(theirs))
			}
		}
	}
}

// The first event of each step is its cause, so what it needs is known beforehand.
func TestVerdicts(t *testing.T) {
	events := stream(t)
	for step, want := range map[string]bool{
		"new image": true, "Deployment scaled by hand": true, "heartbeats": false, "disk pressure": false,
		"Node down and up": true, "rotate token": false, "rotate password": true, "flip ui.dark": false,
		"flip dns.cache": true, "label": false, "another controller's finalizer": false, "finalizers stripped": true,
		"delete and recreate": true, "delete and recreate, merged by a relist": true,
	} {
		i := slices.IndexFunc(events, func(e Event) bool { return e.Step == step })
		if i < 0 {
			t.Errorf("the recording has no step %q", step)
		} else if events[i].Needed != want {
			t.Errorf("step %q: needed is %t, want %t", step, events[i].Needed, want)
		}
	}
}

func TestRecordingHasAMergedRecreate(t *testing.T) {
	if !slices.ContainsFunc(stream(t), func(e Event) bool {
		return e.Type == watch.Modified && e.typed.ObjectOld.GetUID() != e.typed.ObjectNew.GetUID()
	}) {
		t.Error("no update changes a UID")
	}
}

// One operation is the whole stream.
func BenchmarkStream(b *testing.B) {
	events := stream(b)
	for _, f := range Filters() {
		b.Run("filter="+f.Name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for i := range events {
					f.Wakes(&events[i])
				}
			}
		})
	}
}
