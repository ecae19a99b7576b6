package builder_test

import (
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

func TestAUsersNewInformerGetsAListWatch(t *testing.T) {
	var got atomic.Value
	newInformer := func(
		lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		got.Store(lw)
		return toolscache.NewSharedIndexInformer(lw, obj, resync, indexers)
	}
	g := NewWithT(t)
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	informers, err := builder.Instrument(manager.Options{}).NewCache(&rest.Config{},
		cache.Options{Scheme: testapi.Scheme(), Mapper: mapper, NewInformer: newInformer})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(informers.GetInformer(t.Context(), &corev1.Secret{})).NotTo(BeNil()) // The cache is never started.
	g.Expect(got.Load()).To(BeAssignableToTypeOf(&toolscache.ListWatch{}))
}
