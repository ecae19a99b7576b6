package noop

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

func TestProofsAreBoundedAndReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, key := NewWithT(t), client.ObjectKey{Name: "shared"}
		var p Proofs
		skips := func(call byte, request int) bool {
			by := reconcile.Request{NamespacedName: client.ObjectKey{Name: fmt.Sprint(request)}}
			_, skipped := p.Skip(key, "1", Call{call}, by)
			return skipped
		}
		for call := range byte(maxProofs + 1) {
			p.Prove(key, Proof{State: "1", Call: Call{call}}, reconcile.Request{})
		}
		g.Expect(skips(0, 0)).To(BeFalse())
		for request := range maxSkips {
			g.Expect(skips(1, request)).To(BeTrue())
		}
		g.Expect([]bool{skips(1, maxSkips), skips(1, 0)}).To(Equal([]bool{false, true}))
		changed := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: key.Name, ResourceVersion: "1"}}
		g.Expect(p.Misled(changed, false)).To(BeEmpty(), "the skips have seen this version")
		changed.ResourceVersion = "2"
		g.Expect(p.Misled(changed, false)).To(HaveLen(maxSkips))
		p.Prove(key, Proof{State: "1"}, reconcile.Request{})
		g.Expect(skips(0, 0)).To(BeTrue())
		time.Sleep(lifetime + time.Second)
		p.Sweep()
		g.Expect(p.objects.Len()).To(BeZero())
	})
}

func BenchmarkProofMemory(b *testing.B) {
	objects := make([]client.Object, 100_000)
	for i := range objects {
		objects[i] = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("object-", i)}}
	}
	for b.Loop() {
		p, start := &Proofs{}, testcache.Heap()
		for _, obj := range objects {
			key := client.ObjectKeyFromObject(obj)
			p.Prove(key, Proof{State: "1"}, reconcile.Request{})
			p.Skip(key, "1", Call{}, reconcile.Request{NamespacedName: key})
		}
		b.ReportMetric((testcache.Heap()-start)/float64(len(objects)), "bytes/write")
		for _, obj := range objects {
			p.Misled(obj, true)
		}
		b.ReportMetric(testcache.Heap()-start, "bytes-left-of-all")
		runtime.KeepAlive(p)
	}
}
