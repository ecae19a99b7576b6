package engine_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/pacing"
)

// A map function often copies the namespace of its object into the request. The cache ignores that namespace when the
// For kind is cluster-scoped, so such a request works until it meets a pause.
func TestARequestWithANamespaceOutlivesThePauseOfAClusterScopedObject(t *testing.T) {
	t.Run("not asked for meanwhile", func(t *testing.T) { pauseANode(t, false) })
	t.Run("asked for meanwhile", func(t *testing.T) { pauseANode(t, true) })
}

func pauseANode(t *testing.T, asked bool) {
	script{primary: &corev1.Node{}, chain: func(b *builder.Builder) *builder.Builder {
		return b.WithPacing(pacing.Policy{AllowAnnotations: true})
	}}.play(t, func(b *bubble, p *poker) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
		paused := node.DeepCopy()
		paused.Annotations = map[string]string{"quietwatch.dev/paused": "true"}
		b.show(watch.Added, node, 2)
		time.Sleep(time.Minute)
		p.poke("a", 0) // This asks for shop/a.
		b.expect("a", 0, 60)

		b.show(watch.Modified, paused, 3)
		if asked {
			p.poke("a", 0)
		}
		time.Sleep(time.Minute)
		b.show(watch.Modified, node, 4)
		time.Sleep(time.Minute)
		b.mu.Lock()
		b.runs, b.start = map[string][]float64{}, time.Now()
		b.mu.Unlock()
		p.poke("a", 0)
		b.expect("a", 0)
	})
}
