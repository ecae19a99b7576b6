package predicates_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

const wakes, sleeps = true, false

type (
	widget = testapi.Widget
	edit   = func(*widget)
	form   = func(client.Object) client.Object
)

var (
	noon   = metav1.NewTime(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	later  = metav1.NewTime(noon.Add(time.Hour))
	logged []string

	wholeForms = map[string]form{"typed": typed, "unstructured": untyped}
	allForms   = map[string]form{"typed": typed, "unstructured": untyped, "metadata-only": metadataOnly}
)

func TestMain(m *testing.M) {
	log.SetLogger(funcr.New(func(_, line string) { logged = append(logged, line) }, funcr.Options{}))
	os.Exit(m.Run())
}

func typed(obj client.Object) client.Object { return obj }

func untyped(obj client.Object) client.Object {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	utilruntime.Must(err)
	return &unstructured.Unstructured{Object: content}
}

func metadataOnly(obj client.Object) client.Object {
	partial := &metav1.PartialObjectMetadata{}
	content := untyped(obj).(*unstructured.Unstructured).Object
	utilruntime.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(content, partial))
	return partial
}

func newWidget() *widget {
	return &widget{
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", Namespace: "prod", UID: "1", ResourceVersion: "1", Generation: 1,
			Labels: map[string]string{"tier": "web"}, Annotations: map[string]string{"example.com/note": "x"},
		},
		Spec: testapi.Spec{
			Value: "x", Size: 1, Flags: map[string]string{"dns.cache": "on", "proxy": "on"},
			Refs: []testapi.Ref{{Name: "one"}, {Name: "two"}},
		},
		Status: testapi.Status{Phase: "Up", Conditions: []metav1.Condition{
			{Type: "Ready", Status: "True", LastTransitionTime: noon},
			{Type: "Synced", Status: "True", LastTransitionTime: noon},
		}},
	}
}

// edited returns a Widget and its next version.
func edited(edits ...edit) (before, after *widget) {
	before, after = newWidget(), newWidget()
	after.ResourceVersion = "2"
	for _, apply := range edits {
		apply(after)
	}
	return before, after
}

func passes(p predicate.Predicate, before, after client.Object) bool {
	return p.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
}

// verdict is one line of a specification.
type verdict struct {
	name  string
	rule  predicate.Predicate
	edits []edit
	want  bool
}

func on(edits ...edit) []edit { return edits }

func hold(t *testing.T, forms map[string]form, verdicts []verdict) {
	t.Helper()
	for _, v := range verdicts {
		for name, as := range forms {
			t.Run(v.name+"/"+name, func(t *testing.T) {
				before, after := edited(v.edits...)
				var got bool
				// A rule that panics or does not fit wakes too, which must not count as being right.
				if lines := logsOf(func() { got = passes(v.rule, as(before), as(after)) }); len(lines) > 0 {
					t.Fatal(strings.Join(lines, "\n"))
				}
				if got != v.want {
					t.Errorf("%s passes = %t, want %t", v.rule, got, v.want)
				}
			})
		}
	}
}

func logsOf(act func()) []string {
	logged = nil
	act()
	return logged
}

func flagsOf(w *widget) map[string]string { return w.Spec.Flags }
func sizeOf(w *widget) int64              { return w.Spec.Size }

func step(w *widget)       { w.Generation++ }
func resize(w *widget)     { w.Spec.Size++ }
func revalue(w *widget)    { w.Spec.Value = "y" }
func relabel(w *widget)    { w.Labels["tier"] = "db" }
func annotate(w *widget)   { w.Annotations["example.com/note"] = "y" }
func finalize(w *widget)   { w.Finalizers = []string{"example.com/cleanup"} }
func heartbeat(w *widget)  { w.Status.Heartbeat++ }
func unready(w *widget)    { w.Status.Conditions[0].Status = "False" }
func restamp(w *widget)    { w.Status.Conditions[0].LastTransitionTime = later }
func wipeStatus(w *widget) { w.Status = testapi.Status{} }
func recreate(w *widget)   { w.UID = "2" }
func terminate(w *widget)  { w.DeletionTimestamp = &later }
func request(w *widget)    { w.Annotations["quietwatch.dev/reconcile-requested-at"] = "now" }
func resync(w *widget)     { w.ResourceVersion = "1" }
func adopt(w *widget)      { w.OwnerReferences = []metav1.OwnerReference{{Name: "owner"}} }
func manage(w *widget)     { w.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}} }
func retype(w *widget)     { w.Kind, w.APIVersion = "Widget", testapi.GroupVersion.String() }

func reorder(w *widget) {
	w.Status.Conditions[0], w.Status.Conditions[1] = w.Status.Conditions[1], w.Status.Conditions[0]
}

func flag(key, value string) edit { return func(w *widget) { w.Spec.Flags[key] = value } }
