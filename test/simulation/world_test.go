package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

type widget = testapi.Widget

// The stored format is spelt out, so that the simulation also runs against earlier releases.
const (
	attemptKey = "quietwatch.dev/create-attempt"
	nameKey    = "quietwatch.dev/external-name"
	createdKey = "quietwatch.dev/created-name"
	uid        = "uid"
)

// setUp is how a user has configured the library, and what the cloud is like.
type setUp struct {
	name                             string
	finder, deterministic, guardOnly bool
	idOf                             func(attempt string) string
}

// chooser picks the fault of a call, or nil. It returns false to end the run.
type chooser func(*replica, call) (*fault, bool)

// world is one run.
type world struct {
	setUp
	choose chooser

	turn     int           // the replica that ran last
	returned chan struct{} // a replica ends its turn
	over     bool

	versions  []*widget // each index is a resourceVersion; the last is nil once the object has gone
	resources []*resource
	replicas  []*replica
	reports   []string // events, and log lines above the debug level

	// outlasted says that a Create took effect after the lag while another replica ran, which the manual forbids.
	outlasted bool
	// revived says that a Create made a resource again that the other replica had deleted during that call.
	revived bool

	history   []event
	violation string
}

type event struct {
	fault   *fault
	call    call
	replica int
}

func (e event) String() string {
	return fmt.Sprintf("\n%s %s of replica %d", e.fault.name, e.call, e.replica+1)
}

func (w *world) object() *widget { return w.versions[len(w.versions)-1] }

// store makes a new version, which must not be changed afterwards.
func (w *world) store(obj *widget) {
	obj.ResourceVersion = strconv.Itoa(len(w.versions) + 1)
	if obj.DeletionTimestamp != nil && len(obj.Finalizers) == 0 {
		obj = nil
	}
	w.versions = append(w.versions, obj)
}

func (w *world) wake() {
	for _, r := range w.replicas {
		r.queued = true
	}
}

func (w *world) edit(change func(*widget)) {
	obj := w.object().DeepCopy()
	change(obj)
	// The builder's default rule drops changes of status.
	if old := w.object(); !maps.Equal(old.Annotations, obj.Annotations) || len(old.Finalizers) != len(obj.Finalizers) ||
		(old.DeletionTimestamp == nil) != (obj.DeletionTimestamp == nil) {
		w.wake()
	}
	w.store(obj)
}

func (w *world) deleteObject() {
	w.edit(func(obj *widget) { obj.DeletionTimestamp = ptr.To(metav1.Now()) })
}

// vanish also stands for the drift poll that notices it.
func (w *world) vanish() {
	w.resources = nil
	w.wake()
}

// askPerson is called when no replica runs. It reports whether the object's status has made a person act.
func (w *world) askPerson() bool {
	obj := w.object()
	if obj == nil {
		return false
	}
	switch reason := ptr.Deref(meta.FindStatusCondition(obj.Status.Conditions, "Synced"), metav1.Condition{}).Reason; {
	case reason == "OutcomeUnknown" && obj.Annotations[attemptKey] != "" && obj.Annotations[nameKey] == "" &&
		!w.finder && !w.deterministic:
		w.edit(w.takeWayOut)
	case reason == "NotFound" && obj.Annotations[createdKey] == "" && obj.Annotations[nameKey] != "" &&
		len(w.resources) == 0: // What the person named has vanished since.
		w.edit(func(obj *widget) { obj.Annotations = nil })
	default:
		return false
	}
	return true
}

// takeWayOut is a person who looks into the cloud, and does what the condition says.
func (w *world) takeWayOut(obj *widget) {
	if made := w.madeBy(obj.Annotations[attemptKey]); made != nil {
		obj.Annotations[nameKey] = made.id
	} else {
		delete(obj.Annotations, attemptKey)
	}
}

// verdict judges a world that has settled.
func (w *world) verdict() string {
	obj, name := w.object(), ""
	if obj != nil {
		name = obj.Annotations[nameKey]
		switch {
		case obj.DeletionTimestamp != nil:
			return "the object never goes"
		case !meta.IsStatusConditionTrue(obj.Status.Conditions, "Ready") || w.named(name) == nil:
			return "the object is not ready, and does not say what a person must do"
		}
	}
	for _, made := range w.resources {
		switch {
		case made.id == name:
		case w.revived && len(w.history) > 4: // The manual has this limit.
		case !w.reported(made):
			return "a resource is left, and nothing names it"
		case !w.outlasted && !w.revived:
			return "a resource is left"
		}
	}
	return ""
}

func (w *world) reported(made *resource) bool {
	return slices.ContainsFunc(w.reports, func(report string) bool {
		return strings.Contains(report, made.id) || strings.Contains(report, made.attempt)
	})
}
