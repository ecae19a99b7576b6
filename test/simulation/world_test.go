package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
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
	markerKey  = "quietwatch.dev/recorded"
	recordType = "quietwatch.dev/Recorded"
	uid        = "uid"
)

// setUp is how a user has configured the library, and what the cloud is like.
type setUp struct {
	name                             string
	finder, deterministic, guardOnly bool
	bare                             bool // the guard's type has no conditions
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
	lingering []*resource // their Create has failed, and has not taken effect yet
	replicas  []*replica
	processes int      // that have been started
	reports   []string // events, and log lines above the debug level

	// outlasted says that a Create took effect after the lag while another replica ran, which the manual forbids.
	outlasted bool
	// revived says that a Create made a resource again that the other replica had deleted during that call.
	revived bool
	// lost says that the annotations have been lost, and escaped that the object went while it lacked the finalizer.
	lost, escaped bool
	// landed says that a late resource has not had a drift poll without faults.
	landed bool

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
	// A rule may drop changes of status.
	if old := w.object(); !maps.Equal(old.Annotations, obj.Annotations) || len(old.Finalizers) != len(obj.Finalizers) ||
		(old.DeletionTimestamp == nil) != (obj.DeletionTimestamp == nil) {
		w.wake()
	}
	w.store(obj)
}

func (w *world) deleteObject() {
	w.escaped = len(w.object().Finalizers) == 0 && w.lost
	w.edit(func(obj *widget) { obj.DeletionTimestamp = ptr.To(metav1.Now()) })
}

func (w *world) loseAnnotations() {
	w.lost = true
	w.edit(func(obj *widget) { obj.Annotations = nil })
}

// replace does what kubectl replace does.
func (w *world) replace() {
	w.lost, w.escaped = true, w.object().DeletionTimestamp != nil
	w.edit(func(obj *widget) { obj.Annotations, obj.Finalizers = nil, nil })
}

// forgot is the limit of a guard on a type without conditions.
func (w *world) forgot() bool { return w.bare && w.lost && w.processes > 1 }

// vanish also stands for the drift poll that notices it.
func (w *world) vanish() {
	w.resources = nil
	w.wake()
}

func condition(obj *widget, kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(obj.Status.Conditions, kind), metav1.Condition{})
}

// record is what a person reads in the status.
type record struct{ Attempt, Name, Created string }

func recordOf(obj *widget) (r record) {
	_ = json.Unmarshal([]byte(condition(obj, recordType).Message), &r) // It may be absent.
	return r
}

// askPerson is called when no replica runs. It reports whether the object's status has made a person act.
func (w *world) askPerson() bool {
	obj := w.object()
	if obj == nil {
		return false
	}
	synced, r := condition(obj, "Synced"), recordOf(obj)
	switch {
	case synced.Reason == "OutcomeUnknown" && !w.finder && !w.deterministic:
		w.edit(func(obj *widget) { w.takeWayOut(obj, synced.Message) })
	case synced.Reason == "NotFound" && r.Created == "" && r.Name != "" && w.named(r.Name) == nil:
		// What the person named has vanished since.
		w.edit(func(obj *widget) { obj.Annotations = map[string]string{markerKey: cmp.Or(r.Attempt, r.Name)} })
	default:
		return false
	}
	return !maps.Equal(obj.Annotations, w.object().Annotations)
}

var markerAdvice = regexp.MustCompile(`set the annotation ` + markerKey + ` to (\S+) instead`)

// takeWayOut is a person who looks into the cloud, and does what the message says.
func (w *world) takeWayOut(obj *widget, message string) {
	attempt := obj.Annotations[attemptKey]
	if advice := markerAdvice.FindStringSubmatch(message); attempt == "" && advice != nil {
		attempt = advice[1]
	}
	switch made := w.madeBy(attempt); {
	case obj.Annotations[nameKey] != "" || attempt == "":
	case made != nil:
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, nameKey, made.id)
	case obj.Annotations[attemptKey] != "":
		delete(obj.Annotations, attemptKey)
	default:
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, markerKey, attempt)
	}
}

// verdict judges a world that has settled.
func (w *world) verdict() string {
	obj, name := w.object(), ""
	if obj != nil {
		if name = recordOf(obj).Name; w.guardOnly {
			name = condition(obj, "Synced").Message
		}
		switch {
		case obj.DeletionTimestamp != nil:
			return "the object never goes"
		case !meta.IsStatusConditionTrue(obj.Status.Conditions, "Ready") || w.named(name) == nil:
			return "the object is not ready, and does not say what a person must do"
		case len(obj.Finalizers) == 0:
			return "the object has no finalizer"
		}
	}
	for _, made := range w.resources {
		switch {
		case made.id == name:
		// The manual has these limits.
		case w.revived && len(w.history) > 4, w.forgot(), w.escaped && (w.guardOnly || w.processes > 1):
		case !w.reported(made):
			return "a resource is left, and nothing names it"
		case w.outlasted, w.revived, w.escaped:
		case !made.late || w.finder && !w.bare && !made.outlived && obj != nil:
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
