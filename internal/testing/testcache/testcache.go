// Package testcache runs a real manager and cache whose informers are fed from memory. It is for benchmarks
// and for tests of time, where an API server's own cost and clock would hide what is measured.
package testcache

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// Manager is a manager with no API server behind it. Only cached, typed reads work.
type Manager struct {
	manager.Manager
	objects []client.Object

	mu      sync.Mutex
	watches map[reflect.Type]chan watch.Event
}

// New makes a manager whose cache starts with the objects.
func New(tb testing.TB, opts manager.Options, objects ...client.Object) *Manager {
	tb.Helper()
	m := &Manager{objects: objects, watches: map[reflect.Type]chan watch.Event{}}
	opts.Scheme, opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = testapi.Scheme(), "0", ptr.To(true)
	if opts.Logger.IsZero() {
		opts.Logger = logr.New(log.NullLogSink{})
	}
	opts.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
		return testrestmapper.TestOnlyStaticRESTMapper(opts.Scheme), nil
	}
	opts.Cache.NewInformer = func(
		_ toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		return toolscache.NewSharedIndexInformer(feed{m, reflect.TypeOf(kind)}, kind, resync, indexers)
	}
	var err error
	config := &rest.Config{Host: "offline.invalid", Transport: offline{opts.Scheme}}
	if m.Manager, err = manager.New(config, opts); err != nil {
		tb.Fatal(err)
	}
	return m
}

// Run starts the manager, waits for its cache, and stops it when the test ends.
func (m *Manager) Run(tb testing.TB) {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- m.Start(ctx) }()
	tb.Cleanup(func() {
		cancel()
		if err := <-stopped; err != nil {
			tb.Error(err)
		}
	})
	m.GetCache().WaitForCacheSync(ctx)
}

// Send gives an event to the informer of obj's type, and waits for there to be one.
func (m *Manager) Send(what watch.EventType, obj client.Object) {
	m.events(reflect.TypeOf(obj)) <- watch.Event{Type: what, Object: obj}
}

func (m *Manager) events(t reflect.Type) chan watch.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watches[t] == nil {
		m.watches[t] = make(chan watch.Event)
	}
	return m.watches[t]
}

type feed struct {
	manager *Manager
	kind    reflect.Type
}

func (feed) IsWatchListSemanticsUnSupported() bool { return true }

func (f feed) List(metav1.ListOptions) (runtime.Object, error) {
	list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}
	for _, obj := range f.manager.objects {
		if reflect.TypeOf(obj) == f.kind {
			list.Items = append(list.Items, runtime.RawExtension{Object: obj})
		}
	}
	return list, nil
}

func (f feed) Watch(metav1.ListOptions) (watch.Interface, error) {
	return watch.NewProxyWatcher(f.manager.events(f.kind)), nil
}

// offline tells discovery that every kind of the scheme is served, and lets a trial watch of metadata succeed. It
// refuses all other requests.
type offline struct{ scheme *runtime.Scheme }

func (o offline) RoundTrip(r *http.Request) (*http.Response, error) {
	var served metav1.APIResourceList
	for kind := range o.scheme.AllKnownTypes() {
		if version := kind.GroupVersion().String(); r.URL.Path == "/api/"+version || r.URL.Path == "/apis/"+version {
			served.APIResources = append(served.APIResources, metav1.APIResource{Kind: kind.Kind})
		}
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	var err error
	switch {
	case len(served.APIResources) > 0:
		err = json.NewEncoder(reply).Encode(served)
	case !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata"):
		return nil, http.ErrNotSupported
	case !r.URL.Query().Has("watch"):
		_, err = reply.WriteString(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"}`)
	}
	return reply.Result(), err
}
