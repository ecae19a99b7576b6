package main

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
)

func TestCounting(t *testing.T) {
	object := func(id, reason string, deletion *metav1.Time) []v1.Bucket {
		obj := v1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a", DeletionTimestamp: deletion}}
		obj.Annotations = map[string]string{"quietwatch.dev/external-name": id, "quietwatch.dev/create-attempt": "try-1"}
		status := metav1.ConditionFalse
		if reason == "Synced" {
			status = metav1.ConditionTrue
		}
		obj.SetConditions([]metav1.Condition{
			{Type: "Ready", Status: status}, {Type: "Synced", Status: status, Reason: reason},
		})
		return []v1.Bucket{obj}
	}
	bucket := func(n string, deleted bool) cloud.Bucket {
		return cloud.Bucket{ID: "b-" + n, Deleted: deleted, Tags: map[string]string{"owner": "ns/a", "attempt": "try-" + n}}
	}
	type buckets = []cloud.Bucket
	first, second := bucket("1", false), bucket("2", false)
	well, asking := object("b-1", "Synced", nil), object("", "OutcomeUnknown", nil)

	for name, c := range map[string]struct {
		objects         []v1.Bucket
		buckets         buckets
		want            tally
		strict, lenient bool // passes as finder, and as neither
	}{
		"one bucket":          {well, buckets{first}, tally{}, true, true},
		"both gone":           {nil, buckets{bucket("1", true)}, tally{}, true, true},
		"a duplicate":         {well, buckets{first, second}, tally{duplicates: 1, silentLeaks: 1}, false, false},
		"a deleted duplicate": {well, buckets{first, bucket("2", true)}, tally{duplicates: 1}, false, false},
		"left behind":         {nil, buckets{first}, tally{silentLeaks: 1}, false, false},
		"ready with nothing":  {well, nil, tally{stuck: 1}, false, false},
		"never ready":         {object("b-1", "Waiting", nil), buckets{first}, tally{stuck: 1}, false, false},
		"never deleted":       {object("b-1", "Synced", &metav1.Time{}), buckets{first}, tally{stuck: 1}, false, false},
		"reported":            {asking, buckets{first}, tally{unknown: 1, asking: 1, reportedLeaks: 1}, false, true},
		"another attempt's":   {asking, buckets{second}, tally{unknown: 1, asking: 1, silentLeaks: 1}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got := count(c.objects, cloud.Ledger{Buckets: c.buckets})
			g.Expect(got).To(Equal(c.want))

			got.unknown = 1
			g.Expect(got.verdict() == nil).To(Equal(c.strict))
			got.mayAsk = true
			g.Expect(got.verdict() == nil).To(Equal(c.lenient))
		})
	}
}

func TestRunThatProvesNothingFails(t *testing.T) {
	g := NewWithT(t)
	g.Expect(tally{}.verdict()).To(MatchError(ContainSubstring("proves nothing")))
	g.Expect(tally{mode: mode{broken: true}, unknown: 1}.verdict()).To(MatchError(ContainSubstring("no duplicate")))
}
