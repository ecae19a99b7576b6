package explore

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// anyName stands for a name, or the end of one, that differs from run to run.
const anyName = "*"

var outsideKind = schema.GroupKind{Kind: "Outside"}

// id names an object in the same way in every run. Objects with generated or random names share one.
type id struct {
	kind schema.GroupKind
	key  client.ObjectKey
}

func (i id) String() string { return i.kind.Kind + " " + audit.KeyText(i.key) }

// write is one that changed something.
type write struct {
	effect.Write
	cached bool // by the operator
}

func (w write) verb() string {
	switch {
	case w.Before == nil:
		return "create"
	case w.Method == http.MethodPut:
		return "update"
	case w.Method == http.MethodPost && w.Subresource == "eviction":
		return "evict"
	}
	return strings.ToLower(w.Method)
}

func (w write) deletes() bool { return w.Method == http.MethodDelete || w.verb() == "evict" }

// namedWrite has a name that does not depend on the order of the writes to other objects.
type namedWrite struct {
	write
	id   id
	name string
}

// naming knows which names are the same in every run.
type naming struct {
	original   objects
	originals  map[id]effect.Ref
	steady     sets.Set[id]
	random     sets.Set[schema.GroupKind] // the kinds that have other names too
	namespaces sets.Set[string]           // the steady ones
}

func newNaming(original objects, runs [][]observation) *naming {
	n := &naming{
		original: original, originals: map[id]effect.Ref{}, steady: sets.New[id](), random: sets.New[schema.GroupKind](),
		namespaces: sets.New(""),
	}
	for ref := range original {
		n.originals[id{ref.Kind.GroupKind(), ref.Key}] = ref
	}
	var all []sets.Set[id]
	for _, run := range runs {
		ids := sets.KeySet(n.originals)
		for _, seen := range run {
			for ref, obj := range seen.objects {
				ids.Insert(n.ungenerated(ref, obj))
			}
			for _, w := range seen.writes {
				ids.Insert(n.ungenerated(w.Ref, cmp.Or(w.After, w.Before)))
			}
			for key := range seen.outside {
				ids.Insert(id{outsideKind, client.ObjectKey{Name: key}})
			}
		}
		all = append(all, ids)
	}
	for i := range inAll(all) {
		n.namespaces.Insert(i.key.Namespace)
	}
	for at, ids := range all {
		all[at] = sets.New[id]()
		for i := range ids {
			all[at].Insert(n.inSteadyNamespace(i))
		}
	}
	n.steady = inAll(all)
	for _, ids := range all {
		for i := range ids.Difference(n.steady) {
			n.random.Insert(i.kind)
		}
	}
	return n
}

func inAll(all []sets.Set[id]) sets.Set[id] {
	shared := all[0]
	for _, ids := range all[1:] {
		shared = shared.Intersection(ids)
	}
	return shared
}

// ungenerated takes the end off a name that the API server has generated in the run.
func (n *naming) ungenerated(ref effect.Ref, obj *unstructured.Unstructured) id {
	const suffix = 5
	i := id{ref.Kind.GroupKind(), ref.Key}
	if _, old := n.originals[i]; old || obj == nil || len(i.key.Name) <= suffix {
		return i
	}
	// The server shortens a long prefix.
	prefix, asked := i.key.Name[:len(i.key.Name)-suffix], obj.GetGenerateName()
	if asked == prefix || len(prefix) == 63-suffix && strings.HasPrefix(asked, prefix) {
		i.key.Name = prefix + anyName
	}
	return i
}

func (n *naming) inSteadyNamespace(i id) id {
	if !n.namespaces.Has(i.key.Namespace) {
		i.key.Namespace = anyName
	}
	return i
}

func (n *naming) steadied(i id) id {
	if i = n.inSteadyNamespace(i); n.random.Has(i.kind) && !n.steady.Has(i) {
		i.key.Name = anyName
	}
	return i
}

func (n *naming) idOf(ref effect.Ref, obj *unstructured.Unstructured) id {
	return n.steadied(n.ungenerated(ref, obj))
}

// nameAll numbers the writes that would have the same name.
func (n *naming) nameAll(writes []write) (named []namedWrite) {
	counts := map[string]int{}
	for _, w := range writes {
		i := n.idOf(w.Ref, cmp.Or(w.After, w.Before))
		name := fmt.Sprint(w.verb(), " ", i)
		if w.Subresource != "" && !w.deletes() {
			name = fmt.Sprint(w.verb(), " ", w.Subresource, " of ", i)
		}
		if counts[name]++; counts[name] > 1 {
			name += fmt.Sprint(" #", counts[name])
		}
		named = append(named, namedWrite{w, i, name})
	}
	return named
}
