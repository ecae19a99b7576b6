package reference

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
)

func TestAFullTrieStillFindsEverySelector(t *testing.T) {
	g := NewWithT(t)
	var trie keySets
	for i := range maxKeyNodes + 10 {
		set := labels.Set{"app": "shop", fmt.Sprint("key", i): "yes"}
		names := trie.add(set.AsSelector())
		g.Expect(trie.add(set.AsSelector())).To(Equal(names))
		g.Expect(trie.namesFor(set)).To(ContainElements(names))
	}
	g.Expect(trie.nodes).To(Equal(maxKeyNodes))
}
