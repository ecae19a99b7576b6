package engine_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/reads"
)

// oneSecretServer is a manager whose API reader lists one Secret, if that matches.
type oneSecretServer struct {
	*testcache.Manager
	client.Reader
	secret atomic.Pointer[metav1.PartialObjectMetadata]
}

func (s *oneSecretServer) GetAPIReader() client.Reader { return s }

func (s *oneSecretServer) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	secret := s.secret.Load()
	if (&client.ListOptions{}).ApplyOptions(opts).LabelSelector.Matches(labels.Set(secret.Labels)) {
		list.(*corev1.SecretList).Items = []corev1.Secret{{ObjectMeta: secret.ObjectMeta}}
	}
	return nil
}

func trustedSecret(version int, trusted string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "s", ResourceVersion: fmt.Sprint(version),
		Labels: map[string]string{"app": "shop", "trusted": trusted},
	}}
}

func TestAViaMetadataListHearsOfALabelThatCameAndWent(t *testing.T) {
	ours := labels.SelectorFromSet(labels.Set{"app": "shop"})
	for name, c := range map[string]struct {
		options      cache.Options
		throughCache bool
	}{
		"through the client": {},
		"through the cache":  {throughCache: true},
		"inside the cache's selector": {
			options: cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: ours}}},
		},
		"inside the cache's namespaces": {
			options: cache.Options{DefaultNamespaces: map[string]cache.Config{"shop": {}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, options := NewWithT(t), builder.Instrument(manager.Options{Cache: c.options})
				mgr := &oneSecretServer{Manager: testcache.New(t, options, trustedSecret(1, "no"))}
				mgr.secret.Store(trustedSecret(1, "no"))
				reader := map[bool]client.Reader{false: mgr.GetClient(), true: mgr.GetCache()}[c.throughCache]
				var p poker
				var listed atomic.Int64
				g.Expect(builder.ControllerManagedBy(mgr).For(&testapi.Widget{}).WatchesRawSource(&p).
					WatchesReads(reads.ViaMetadata(&corev1.Secret{})).
					Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
						var list corev1.SecretList
						err := reader.List(ctx, &list, client.MatchingLabels{"app": "shop", "trusted": "yes"})
						listed.Store(int64(len(list.Items)))
						return done, err
					}))).To(Succeed())
				mgr.Run(t)
				time.Sleep(second)

				// The watch is cut, so only the live list sees version 2. The relist then brings version 3.
				mgr.secret.Store(trustedSecret(2, "yes"))
				p.poke("a", 0)
				time.Sleep(second)
				g.Expect(listed.Load()).To(BeEquivalentTo(1))
				mgr.secret.Store(trustedSecret(3, "no"))
				mgr.Send(watch.Modified, trustedSecret(3, "no"))
				time.Sleep(time.Hour)
				g.Expect(listed.Load()).To(BeZero(), "the Secret is no longer trusted")
			})
		})
	}
}
