package explore

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/snapshot"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// place is a field of an object: its steps, each after a separator. The empty place is the object itself.
type place string

const (
	separator = "\x00"
	// element begins a step into a list. The rest of the step is the element's name or type, if it has one.
	element = "\x01"
	// present is the value of an object, a map or a list.
	present = "\x02"
)

func (p place) parent() place { return p[:max(strings.LastIndex(string(p), separator), 0)] }

// path leaves out the names of elements, since they are values.
func (p place) path() string {
	var path fieldpath.Path
	for _, name := range strings.Split(string(p), separator)[1:] {
		inMap := len(path) > 0 && slices.Contains([]string{"labels", "annotations", "data"}, path[len(path)-1].Name)
		path = append(path, fieldpath.Step{Name: name, Key: inMap, Each: strings.HasPrefix(name, element)})
	}
	return path.String()
}

// condition returns the type of the condition that the place is in, or "". That is a name, as the key of a map is.
func (p place) condition() string {
	_, rest, _ := strings.Cut(string(p), separator+"conditions"+separator+element)
	name, _, _ := strings.Cut(rest, separator)
	return name
}

// fields has the values at each place, sorted. There are several in a list, and if objects share an id.
type fields map[place][]string

// state is an observation without what differs between any two runs.
type state struct {
	objects  map[id]fields // those that are not as before the run
	versions map[id]string
	// derived are the Pods and revisions of workloads. They depend on history, and count only if the operator writes them.
	derived, written sets.Set[id]
	deletes          map[id]int
	restless         map[id][]string
	troubles         []difference
}

var (
	word     = regexp.MustCompile(`[\w-]+(\.\d+\.\d+\.\d+)?`)
	unixTime = regexp.MustCompile(`^\d{10}(\d{3}|\d{6}|\d{9})?$`)
)

func (n *naming) stateOf(seen observation) state {
	s := state{
		objects: map[id]fields{}, versions: map[id]string{}, derived: sets.New[id](), written: sets.New[id](),
		deletes: map[id]int{}, restless: map[id][]string{},
	}
	words := n.wordsOf(seen.objects)
	for ref, obj := range seen.objects {
		i := n.idOf(ref, obj)
		if s.objects[i] == nil {
			s.objects[i], s.versions[i] = fields{}, ref.Kind.Version
		}
		if obj != nil {
			s.objects[i].addObject(obj, words)
		}
		if snapshot.BelongsToWorkload(cmp.Or(obj, n.original[ref])) {
			s.derived.Insert(i)
		}
	}
	for key, value := range seen.outside {
		i := n.steadied(id{outsideKind, client.ObjectKey{Name: key}})
		if s.objects[i] == nil {
			s.objects[i] = fields{}
		}
		flattener{s.objects[i], words, 0}.add("", map[string]any{"key": key, "value": value})
	}
	for _, f := range s.objects {
		f.sort()
	}
	for _, w := range n.nameAll(seen.writes) {
		if s.written.Insert(w.id); w.deletes() {
			s.deletes[w.id]++
			s.versions[w.id] = cmp.Or(s.versions[w.id], w.Kind.Version)
		}
	}
	for _, w := range n.nameAll(seen.restless) {
		s.restless[w.id] = append(s.restless[w.id], w.Paths...)
	}
	for _, t := range seen.troubles {
		d := t.difference()
		d.Key = n.inSteadyNamespace(id{key: d.Key}).key
		d.Key.Name = cmp.Or(words[d.Key.Name], d.Key.Name)
		s.troubles = append(s.troubles, d)
	}
	return s
}

// fieldsOf falls back on the object as it was before the run.
func (n *naming) fieldsOf(s state, i id) fields {
	f, changed := s.objects[i]
	if ref, old := n.originals[i]; old && !changed {
		f = fields{}
		f.addObject(n.original[ref], n.wordsOf(nil))
		f.sort()
	}
	return f
}

// wordsOf says what stands for each UID, address and generated name.
func (n *naming) wordsOf(changed objects) map[string]string {
	words := map[string]string{}
	for _, all := range []objects{n.original, changed} {
		for ref, obj := range all {
			if obj == nil {
				continue
			}
			i := n.idOf(ref, obj)
			if words[string(obj.GetUID())] = fmt.Sprint("UID of ", i); i.key.Name != ref.Key.Name {
				words[ref.Key.Name] = i.key.Name
			}
			for _, field := range [][]string{{"spec", "clusterIP"}, {"status", "podIP"}} {
				if ip, _, _ := unstructured.NestedString(obj.Object, field...); strings.Contains(ip, ".") {
					words[ip] = "an address"
				}
			}
		}
	}
	return words
}

func (f fields) sort() {
	for _, values := range f {
		slices.Sort(values)
	}
}

func (f fields) addObject(obj *unstructured.Unstructured, words map[string]string) {
	generation, kind := obj.GetGeneration(), obj.GroupVersionKind().GroupKind()
	obj = snapshot.WithoutNodePorts(snapshot.WithoutAssigned(obj))
	for _, name := range []string{"resourceVersion", "managedFields", "generateName", "namespace"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", name)
	}
	if kind.Group == "apps" || kind.Group == "batch" { // It follows from the spec, and from the history.
		delete(obj.Object, "status")
	}
	if data, _ := obj.Object["data"].(map[string]any); kind.String() == "Secret" { // A password may have plain copies.
		for key, value := range data {
			plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(value)) // The API server has encoded it.
			data[key] = string(plain)
		}
	}
	flattener{f, words, generation}.add("", obj.Object)
}

type flattener struct {
	fields
	words      map[string]string
	generation int64
}

func (f flattener) add(at place, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, entry := range value {
			switch below := at + separator + place(f.plain(key)); {
			case key == "observedGeneration":
				f.add(below, fmt.Sprint(entry) == fmt.Sprint(f.generation))
			case !snapshot.IsGeneration(key):
				f.add(below, entry)
			}
		}
		if len(value) > 0 {
			f.fields[at] = append(f.fields[at], present)
		}
	case []any:
		// The order is left out, because that of conditions, finalizers and the like depends on history.
		for _, item := range value {
			entries, isMap := item.(map[string]any)
			if isMap && len(entries) == 0 { // An empty rule may allow everything.
				item = "{}"
			}
			name, _ := entries["name"].(string)
			kind, _ := entries["type"].(string)
			f.add(at+separator+element+place(f.plain(cmp.Or(name, kind))), item)
		}
		if len(value) > 0 {
			f.fields[at] = append(f.fields[at], present)
		}
	default:
		f.fields[at] = append(f.fields[at], f.plain(fmt.Sprint(value)))
	}
}

// plain takes out times, and replaces what the API server has assigned.
func (f flattener) plain(text string) string {
	return word.ReplaceAllStringFunc(snapshot.TextWithoutClocks(text), func(w string) string {
		if unixTime.MatchString(w) {
			seconds, _ := strconv.ParseInt(w[:10], 10, 64)
			if time.Since(time.Unix(seconds, 0)).Abs() < 24*time.Hour {
				return "a time"
			}
		}
		return cmp.Or(f.words[w], w)
	})
}
