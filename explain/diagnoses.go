package explain

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/diagnosis"
)

// Reason is the kind of a [Diagnosis].
type Reason string

const (
	// ReasonLoop says that a request keeps waking itself by writing the same path.
	ReasonLoop = Reason(diagnosis.Loop)
	// ReasonReordered says that three writes of one object changed nothing but the order of a list.
	ReasonReordered = Reason(diagnosis.Reordered)
	// ReasonFight says that three times within ten minutes another writer changed a path, and this controller changed it
	// back.
	ReasonFight = Reason(diagnosis.Fight)
	// ReasonNotStored says that three reconciles in a row sent a value that a webhook or the CRD's schema undid.
	ReasonNotStored = Reason(diagnosis.NotStored)
	// ReasonRefused says that ten reconciles in a row sent a create of what exists, or a delete of what does not.
	ReasonRefused = Reason(diagnosis.Refused)
	// ReasonUnwatched says that an object which a reconcile did not find has appeared, and nothing has woken the request.
	ReasonUnwatched = Reason(diagnosis.Unwatched)
)

// Diagnosis is one cause of wasted writes or of a missed wake in a reconciler. It holds no value of an object.
type Diagnosis struct {
	Reason     Reason
	Controller string
	// Request is one example. Other requests may have the same problem.
	Request client.ObjectKey
	// Kind is that of the object which was written or looked for.
	Kind schema.GroupKind
	// Path is empty if the problem concerns the whole object.
	Path string
	// Manager is the other field manager of a fight, if it is known.
	Manager string
	// Count is how often the problem has been seen.
	Count int
}

// String says what happens, why that is bad, and what to change.
func (d Diagnosis) String() string {
	return diagnosis.Diagnosis{
		Reason: diagnosis.Reason(d.Reason), Controller: d.Controller, Request: d.Request, Kind: d.Kind, Path: d.Path,
		Manager: d.Manager, Count: d.Count,
	}.String()
}

// GomegaString makes a failed assertion print the advice.
func (d Diagnosis) GomegaString() string { return string(d.Reason) + ": " + d.String() }

// Diagnoses returns the problems that the manager's controllers have shown within the last hour. It covers those from
// this module's builder, and needs builder.Instrument. In a test, write:
//
//	Expect(explain.Diagnoses(mgr)).To(BeEmpty())
func Diagnoses(mgr manager.Manager) ([]Diagnosis, error) {
	book, err := bookOf(mgr, "Diagnoses")
	if err != nil {
		return nil, err
	}
	var all []Diagnosis
	for _, d := range book.Diagnoses() {
		all = append(all, Diagnosis{Reason(d.Reason), d.Controller, d.Request, d.Kind, d.Path, d.Manager, d.Count})
	}
	return all, nil
}
