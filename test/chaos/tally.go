package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
	"github.com/quietwatch/quietwatch/external"
)

type mode struct {
	name, flag string
	mayAsk     bool // may leave an object to a person
	broken     bool // its cloud ignores idempotency keys, to show that the counting can fail
}

var modes = []mode{
	{name: "finder", flag: "finder"},
	{name: "deterministic", flag: "deterministic"},
	{name: "neither", flag: "neither", mayAsk: true},
	{name: "control", flag: "deterministic", broken: true},
}

type tally struct {
	mode
	objects, deleted, replaced, kills, cuts int

	abandoned     int // orders whose sender had gone before the reply
	unknown       int // attempts that were searched for, repeated, or left to a person
	duplicates    int // buckets beyond the first that were ever made for an object
	silentLeaks   int // buckets that no object names or reports
	reportedLeaks int // buckets that no object names, from an attempt whose object says OutcomeUnknown
	asking        int // objects that say OutcomeUnknown
	stuck         int // other objects that are being deleted, are not Ready and Synced, or lack a bucket of their own
}

func owner(obj *v1.Bucket) string { return obj.Namespace + "/" + obj.Name }

// count counts from the cloud's ledger, and does not trust what the operator reports about the cloud.
func count(objects []v1.Bucket, ledger cloud.Ledger) tally {
	t := tally{abandoned: ledger.Abandoned}
	owners, unclaimed := sets.New[string](), map[string]cloud.Bucket{}
	for _, bucket := range ledger.Buckets {
		owners.Insert(bucket.Tags["owner"])
		if !bucket.Deleted {
			unclaimed[bucket.ID] = bucket
		}
	}
	t.duplicates = len(ledger.Buckets) - owners.Len()

	reported := sets.New[string]()
	for _, obj := range objects {
		has := unclaimed[obj.ID()].Tags["owner"] == owner(&obj)
		if has {
			delete(unclaimed, obj.ID())
		}
		conditions := obj.Status.Conditions
		synced := meta.FindStatusCondition(conditions, external.ConditionSynced)
		if synced != nil && synced.Reason == external.ReasonOutcomeUnknown {
			t.asking++
			reported.Insert(obj.Annotations[external.CreateAttemptAnnotation])
		} else if !has || obj.DeletionTimestamp != nil ||
			!meta.IsStatusConditionTrue(conditions, "Ready") || !meta.IsStatusConditionTrue(conditions, "Synced") {
			t.stuck++
		}
	}
	for _, bucket := range unclaimed {
		if reported.Has(bucket.Tags["attempt"]) {
			t.reportedLeaks++
		} else {
			t.silentLeaks++
		}
	}

	unknown, ordered := reported.Clone().Insert(ledger.Searches...), sets.New[string]()
	for _, order := range ledger.Orders {
		if ordered.Has(order.Tags["attempt"]) {
			unknown.Insert(order.Tags["attempt"])
		}
		ordered.Insert(order.Tags["attempt"])
	}
	t.unknown = unknown.Len()
	return t
}

// verdict returns an error if the mode broke its promise, or was never put to the test.
func (t tally) verdict() error {
	switch {
	case t.unknown == 0:
		return fmt.Errorf("%s: no outcome was unknown, so the run proves nothing: raise -kills", t.name)
	case t.broken && t.duplicates == 0:
		return fmt.Errorf("%s: a cloud that ignores keys gave no duplicate, so the counting is not to be trusted", t.name)
	case t.broken:
		return nil
	case t.duplicates+t.silentLeaks+t.stuck > 0, !t.mayAsk && t.reportedLeaks+t.asking > 0:
		return fmt.Errorf("%s: %d duplicates, %d silent and %d reported leaks, %d stuck objects and %d that ask a person",
			t.name, t.duplicates, t.silentLeaks, t.reportedLeaks, t.stuck, t.asking)
	}
	return nil
}

func table(tallies []tally) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprint(w, "\t\t\t\t\t\tcreates\tunknown\t\tsilent\treported\tstuck,\tstuck,\t\n",
		"mode\tobjects\tdeleted\treplaced\tkills\tcuts\tcut off\toutcomes\tduplicates\tleaks\tleaks\tsilent\tasking\t\n")
	for _, t := range tallies {
		_, _ = fmt.Fprintf(w, "%s\t"+strings.Repeat("%d\t", 12)+"\n", t.name, t.objects, t.deleted, t.replaced, t.kills,
			t.cuts, t.abandoned, t.unknown, t.duplicates, t.silentLeaks, t.reportedLeaks, t.stuck, t.asking)
	}
	_ = w.Flush() // A strings.Builder never fails.
	return text.String() + "\nThe control is deterministic against a cloud that ignores keys. It must show duplicates."
}
