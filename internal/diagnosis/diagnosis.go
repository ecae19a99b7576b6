package diagnosis

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reason is explain.Reason.
type Reason string

// The reasons, which package explain documents.
const (
	Loop      Reason = "Loop"
	Reordered Reason = "Reordered"
	Fight     Reason = "Fight"
	NotStored Reason = "NotStored"
	Refused   Reason = "Refused"
	Unwatched Reason = "Unwatched"
)

var reasons = []Reason{Loop, Reordered, Fight, NotStored, Refused, Unwatched}

// Diagnosis is explain.Diagnosis.
type Diagnosis struct {
	Reason     Reason
	Controller string
	Request    client.ObjectKey
	Kind       schema.GroupKind
	Path       string
	Manager    string
	Count      int

	// These are only for the log and the page, and may be empty.
	Name string // of the object that was written or looked for
	Verb string // of a refused write
}

func (d Diagnosis) String() string { return d.Problem() + " " + d.Fix() }

// Problem says what happens, and why that is bad.
func (d Diagnosis) Problem() string {
	object := "a " + d.Kind.Kind
	if d.Name != "" {
		object = "the " + d.Kind.Kind + " " + d.Name
	} else if strings.IndexAny(d.Kind.Kind, "AEIO") == 0 {
		object = "an " + d.Kind.Kind
	}
	field := d.Path + " of " + object
	who := fmt.Sprintf("Controller %q, as it reconciles %s,", d.Controller, strings.TrimPrefix(d.Request.String(), "/"))
	other := "another writer"
	if d.Manager != "" {
		other = fmt.Sprintf("the field manager %q", d.Manager)
	}
	switch d.Reason {
	case Loop:
		if d.Manager != "" {
			return fmt.Sprintf("%s keeps being woken by writes of %s, from %s. It does not come to rest.", who, field, other)
		}
		return fmt.Sprintf("%s keeps waking itself by writing %s. By itself it would never come to rest.", who, field)
	case Reordered:
		harm := "Each such write wakes everyone who watches the object."
		if strings.Contains(d.Path, "emplate.") {
			harm = "In a Pod template, each new order restarts the Pods."
		}
		return fmt.Sprintf("%s keeps writing the list %s with the same elements in another order. %s", who, field, harm)
	case Fight:
		return fmt.Sprintf("%s keeps changing back %s after %s has changed it. The two undo each other's work.",
			who, field, other)
	case NotStored:
		return fmt.Sprintf("%s keeps sending a value for %s that the API server does not store. The write is repeated "+
			"for ever, and has no effect.", who, field)
	case Refused:
		what := map[string]string{
			"create": "creating " + object + ", which exists", "delete": "deleting " + object + ", which does not exist",
			"": "creating " + object + " that exists, or deleting one that does not",
		}[d.Verb]
		return fmt.Sprintf("%s keeps %s. Each reconcile costs the API server a request that it refuses.",
			who, what)
	case Unwatched:
		return fmt.Sprintf("%s looked for %s, did not find it, and asked for no requeue. The object has appeared "+
			"since, and nothing has woken the request.", who, object)
	}
	return who + " has a problem."
}

// Fix says what to change.
func (d Diagnosis) Fix() string {
	switch d.Reason {
	case Loop:
		return "Write the field only when something has really changed, and keep the current time, counters and random " +
			"values out of it. If each write is one step of a long job, return a RequeueAfter."
	case Reordered:
		return "The list is probably built by ranging over a Go map. Sort the keys first, as with " +
			"slices.Sorted(maps.Keys(m))."
	case Fight:
		return "Decide who owns the field. If it is the other writer, such as an autoscaler, leave the field out of an " +
			"apply, or copy its current value before an update. Otherwise stop the other writer."
	case NotStored:
		return "Install a CRD that has the field, or look for a mutating webhook that undoes it. If it is not needed, " +
			"leave the field out."
	case Refused:
		return "Get the object from the cache first, and create it only if it is missing, or delete it only if it is there."
	case Unwatched:
		return fmt.Sprintf("Add a watch of the kind %s, with the builder's WatchesReferenced or WatchesReads. Or "+
			"return a RequeueAfter while the object is missing.", d.Kind.Kind)
	}
	return ""
}
