package diagnosis

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Comparing what a write sent with its reply costs about as much as the write. So each kind has a budget, of one small
// write a second after a burst. One write in a hundred is examined beyond that, so that none is always left out.
const (
	budgetBurst  = 100 * time.Second
	bytesASecond = 4096
	sampleEvery  = 100
)

// maxSentChanges is high, because each omitted default is one.
const maxSentChanges = 256

// Examines reports whether Sent is to be called for an update or a patch that is about to be sent.
func (d *Detector) Examines(r *Run, kind schema.GroupKind) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return r.suspect || time.Until(d.budgets.get(kind)) < budgetBurst || rand.IntN(sampleEvery) == 0
}

// Sent is an update or a patch that has succeeded.
type Sent struct {
	Object
	// Before is the object as it was cached, and After is the reply in the same Go type.
	Before, After client.Object
	Body          []byte
	// PatchType is empty for an update.
	PatchType types.PatchType
	Status    bool
}

// Sent looks for values that the API server has not stored.
func (d *Detector) Sent(r *Run, s Sent) {
	paths := s.notStored()
	d.mu.Lock()
	defer d.mu.Unlock()
	if spent := max(time.Until(d.budgets.get(s.Kind)), 0); spent < budgetBurst {
		d.budgets.put(s.Kind, time.Now().Add(spent+time.Duration(1+len(s.Body)/bytesASecond)*time.Second))
	}
	for _, path := range paths {
		r.leave(row{sign: sign{NotStored, s.Object, path}})
	}
}

// Skipped is called for a write that was not sent because it is known to change nothing. So it would not have stored
// now what it did not store before.
func (d *Detector) Skipped(r *Run, obj Object) {
	if !r.suspect {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, old := range r.earlier {
		if old.reason == NotStored && old.Object == obj {
			r.leave(row{sign: old.sign})
		}
	}
}

func (s Sent) notStored() (paths []string) {
	// A feature gate drops fields of a built-in kind, and an operator may send those on purpose.
	if scheme.Scheme.IsGroupRegistered(s.Kind.Group) ||
		s.Kind.Group == "apiextensions.k8s.io" || s.Kind.Group == "apiregistration.k8s.io" {
		s.Before, s.After = metadataOf(s.Before), metadataOf(s.After)
	}
	wanted := s.wanted()
	if wanted == nil {
		return nil
	}
	// Only the server knows how these merge a list.
	mergesLists := s.PatchType == types.ApplyPatchType || s.PatchType == types.StrategicMergePatchType
	changes, _ := compare.Changes(s.Before, wanted, maxSentChanges)
	for _, c := range changes {
		switch {
		case c.Noise, c.In("status") != s.Status, c.In("metadata") && !isLabelOrAnnotation(c.Path):
		case mergesLists && hasList(wanted, c.Path):
		case notTaken(fieldpath.Root(s.Before), fieldpath.Root(wanted), fieldpath.Root(s.After), c.Path):
			paths = append(paths, c.Text)
		}
	}
	return paths
}

func metadataOf(obj client.Object) client.Object {
	partial := &metav1.PartialObjectMetadata{}
	partial.Labels, partial.Annotations = obj.GetLabels(), obj.GetAnnotations()
	return partial
}

// wanted returns the object as the write asked for it, or nil.
func (s Sent) wanted() client.Object {
	data, err := yaml.ToJSON(s.Body)
	if object.IsMetadata(s.Before) && err == nil && s.PatchType != types.JSONPatchType {
		// A value that the write leaves out is never judged, so there is nothing to merge.
		wanted := &metav1.PartialObjectMetadata{}
		if json.Unmarshal(data, wanted) != nil {
			return nil
		}
		return wanted
	}
	var before []byte
	if err == nil && s.PatchType != "" {
		before, err = json.Marshal(s.Before)
	}
	switch {
	case err != nil, s.PatchType == "":
	case s.PatchType == types.JSONPatchType:
		var patch jsonpatch.Patch
		if patch, err = jsonpatch.DecodePatch(data); err == nil {
			data, err = patch.Apply(before)
		}
	default:
		data, err = jsonpatch.MergePatch(before, data)
	}
	wanted := object.Empty(s.Before)
	var into any = wanted
	if loose, ok := wanted.(interface{ UnstructuredContent() map[string]any }); ok { // The body may lack its kind.
		content := loose.UnstructuredContent()
		into = &content
	}
	if err != nil || json.Unmarshal(data, into) != nil {
		return nil
	}
	return wanted
}

func isLabelOrAnnotation(path fieldpath.Path) bool {
	i := slices.IndexFunc(path, func(s fieldpath.Step) bool { return s.Name == "labels" || s.Name == "annotations" })
	return i > 0 && path[i-1].Name == "metadata"
}

func hasList(obj client.Object, path fieldpath.Path) (found bool) {
	_ = path.Walk(fieldpath.Root(obj), func(v reflect.Value) error {
		found = isList(v)
		return nil
	})
	return found || slices.ContainsFunc(path, func(s fieldpath.Step) bool { return s.Each })
}
