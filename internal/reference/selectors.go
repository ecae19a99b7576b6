package reference

import (
	"errors"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// errMalformedSelector stands in for the parser's own error, which quotes values.
var errMalformedSelector = errors.New("a label selector is malformed (check its keys, operators and values)")

// maxKeyNodes bounds a trie of label keys. Past it, a selector is indexed under fewer keys, and examined more often.
const maxKeyNodes = 10_000

// Selecting returns a Pointer at what a selector matches. A nil selector gives one that is skipped.
func Selecting(selector *metav1.LabelSelector) (Pointer, error) {
	if selector == nil {
		return Pointer{}, nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return Pointer{}, errMalformedSelector
	}
	return Pointer{Selector: parsed}, nil
}

// keySets is a trie of the sets of label keys that selectors require. A selector is indexed under the combination of
// all its required labels, so a label that thousands of objects share costs nothing. The trie shows which combinations
// of a target's labels to look up. It grows with each new set of keys, not with values.
type keySets struct {
	mu    sync.RWMutex
	root  keyNode
	nodes int
}

type keyNode struct {
	next map[term]*keyNode
	used bool
}

// term is a key that must have a given value, or any.
type term struct {
	key      string
	anyValue bool
}

func (t term) name(value string) string {
	if t.anyValue {
		return "," + t.key
	}
	return "," + t.key + "=" + value
}

// selectorPrefix sets selectors apart from the names of objects.
const selectorPrefix = "/"

// add returns the names under which to index a selector.
func (s *keySets) add(selector labels.Selector) []string {
	// Requirements of one key come in no fixed order, and the names must be the same each time.
	requirements, _ := selector.Requirements()
	requirements = slices.SortedFunc(slices.Values(requirements), func(a, b labels.Requirement) int {
		return strings.Compare(a.String(), b.String())
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	node, names := &s.root, []string{selectorPrefix}
	for _, r := range requirements {
		t, values := term{key: r.Key()}, r.ValuesUnsorted()
		switch op := r.Operator(); {
		case op == selection.Exists:
			t.anyValue, values = true, []string{""}
		case op != selection.Equals && op != selection.In:
			continue
		case len(values) > 1 && len(names) > 1: // Names would multiply.
			continue
		}
		var longer []string
		for _, name := range names {
			for _, value := range values {
				longer = append(longer, name+t.name(value))
			}
		}
		if node.next[t] == nil {
			if s.nodes == maxKeyNodes {
				break // No node is added from now on, so this selector gets the same names each time.
			}
			if s.nodes++; node.next == nil {
				node.next = map[term]*keyNode{}
			}
			node.next[t] = &keyNode{}
		}
		node, names = node.next[t], longer
	}
	node.used = true
	return names
}

// namesFor returns each name under which a selector that matches these labels may be indexed.
func (s *keySets) namesFor(have map[string]string) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.root.collect(nil, selectorPrefix, have)
}

func (n *keyNode) collect(names []string, name string, have map[string]string) []string {
	if n.used {
		names = append(names, name)
	}
	if len(n.next) == 0 {
		return names
	}
	for key, value := range have {
		for _, t := range []term{{key, false}, {key, true}} {
			if next := n.next[t]; next != nil {
				names = next.collect(names, name+t.name(value), have)
			}
		}
	}
	return names
}
