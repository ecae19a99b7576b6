package interpret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

const partialObject = "k8s.io/apimachinery/pkg/apis/meta/v1.PartialObjectMetadata"

// Section is what an update changes.
type Section int

// Each update also changes the resourceVersion, unless it changes Nothing.
const (
	Nothing Section = iota
	Content         // all but metadata and status
	Status
	Labels
	Annotations
	OtherMetadata // such as finalizers, owners, or the start of a deletion

	version  // resourceVersion and managedFields
	identity // what no update changes
)

// Generation is what an update does to the generation.
type Generation int

// The generation of a kind that keeps none is zero.
const (
	Stays Generation = iota
	StaysZero
	Rises
	MayRise
)

// Scenario is an update of one section of an object.
type Scenario struct {
	Changes    Section
	Generation Generation
	// Path is the field of the status that changes, if that is known. Only a rule's Ignoring looks at it.
	Path string
}

// Answer is what filters say of a scenario.
type Answer struct {
	// Drops says that they certainly drop the update. By is then the first filter that does.
	Drops bool
	By    Filter
	// Generation is where that filter read the generation, if it did.
	Generation ir.Site
	// Opaque says that the source of one of the predicates is out of sight.
	Opaque bool
}

// update is a scenario that is being played.
type update struct {
	Scenario
	event      *record
	objectType string
	generation ir.Site
	opaque     bool
}

// part is one of the event's two objects, or its ObjectMeta.
type part struct {
	known
	side     string
	metadata bool
}

// Ask returns what the filters, which must all pass, say of an update of the watched kind.
func (w *Watch) Ask(filters []Filter, scenario Scenario) (answer Answer) {
	m := w.machine
	defer func() { m.update = nil }()
	for _, f := range filters {
		u := &update{Scenario: scenario, objectType: w.Type, event: &record{node: &ir.Node{}, fields: map[string]value{
			"ObjectOld": part{side: "old"}, "ObjectNew": part{side: "new"},
		}}}
		if w.onlyMetadata {
			u.objectType = partialObject
		}
		m.update, m.calls = u, 0
		if m.passes(f.predicate, u.event) == no {
			return Answer{Drops: true, By: f, Generation: u.generation}
		}
		answer.Opaque = answer.Opaque || u.opaque
	}
	return answer
}

var metadataSections = map[string]Section{
	"Labels": Labels, "Annotations": Annotations, "ResourceVersion": version, "ManagedFields": version,
	"Name": identity, "Namespace": identity, "UID": identity, "GenerateName": identity, "CreationTimestamp": identity,
}

func (u *update) field(of part, name string, site ir.Site) value {
	section := map[string]Section{"Status": Status, "TypeMeta": identity}[name]
	switch {
	case !of.metadata && name == "ObjectMeta":
		return part{side: of.side, metadata: true}
	case !of.metadata:
		section = cmp.Or(section, Content)
	case name == "Generation":
		u.generation = cmp.Or(u.generation, site)
		return u.generationOf(of.side)
	case name == "DeletionTimestamp" && u.Changes != OtherMetadata:
		return null
	default:
		section = cmp.Or(metadataSections[name], OtherMetadata)
	}
	if section == u.Changes || section == version && u.Changes != Nothing {
		return term(of.side + "." + name)
	}
	return term("both." + name)
}

func (u *update) generationOf(side string) value {
	switch u.Generation {
	case StaysZero:
		return constant("0")
	case Rises:
		return map[string]constant{"old": "1", "new": "2"}[side]
	case MayRise:
		return term(side + ".Generation")
	}
	return term("both.Generation")
}

func (m *machine) assert(operand value, to string) value {
	object, ok := operand.(part)
	switch {
	case !ok || object.metadata:
		return nil
	case to == ir.AnyObject || to != "" && to == m.update.objectType:
		return &list{items: []value{object, yes}}
	case to == "" || m.update.objectType == "":
		return &list{items: []value{object, nil}}
	}
	return &list{items: []value{null, no}}
}

// deepEqualities are the functions that compare two values deeply.
var deepEqualities = []string{
	"reflect.DeepEqual", "maps.Equal", "slices.Equal", "bytes.Equal",
	"golang.org/x/exp/maps.Equal", "golang.org/x/exp/slices.Equal", "github.com/google/go-cmp/cmp.Equal",
	"k8s.io/apimachinery/pkg/labels.Equals",
	"k8s.io/apimachinery/third_party/forked/golang/reflect.Equalities.DeepEqual",
	"k8s.io/apimachinery/third_party/forked/golang/reflect.Equalities.DeepDerivative",
}

// builtIn carries out comparisons, and the methods of an event's objects.
func (u *update) builtIn(fn *function, c call) (result value, ok bool) {
	if slices.Contains(deepEqualities, fn.id) {
		return equal(c.args[0], c.args[1]), true
	}
	if len(fn.receiver) == 0 || !strings.HasPrefix(fn.id, "k8s.io/apimachinery/") {
		return nil, false
	}
	receiver, method := fn.receiver[0], fn.id[strings.LastIndex(fn.id, ".")+1:]
	name, isGetter := strings.CutPrefix(method, "Get")
	ofMetadata := strings.HasPrefix(fn.id, "k8s.io/apimachinery/pkg/apis/meta/v1.Object") && name != "ObjectMeta"
	switch object, isPart := receiver.(part); {
	case isPart && isGetter && ofMetadata:
		return u.field(part{side: object.side, metadata: true}, name, c.site), true
	case method == "Equal" && len(c.args) == 1:
		return equal(receiver, c.args[0]), true
	case method == "IsZero" && receiver == null:
		return yes, true
	}
	return derive(method, append([]value{receiver}, c.args...)...), true
}
