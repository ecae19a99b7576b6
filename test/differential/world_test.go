package differential_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/fault"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testproxy"
)

const (
	widgets, secrets = 6, 3
	// tick names one object of each kind that concerns no reconcile.
	tick     = "tick"
	patience = 40 * time.Second
)

// world is one operator in a namespace of its own, behind proxies that make the faults.
type world struct {
	*WithT
	ctx       context.Context
	live      client.Client
	namespace string
	random    *rand.Rand
	habits    habits
	beats     int64
	start     func()
	operator  *envtest.Operator

	// Widgets and Secrets are watched through a proxy of their own. A relist of them would wake every request, and
	// hide what was lost.
	inputs, outputs *testproxy.Proxy
	relists         int

	total   *tally
	surplus atomic.Int64
	// unanswered is true while a create may have had an effect that the operator does not know of.
	unanswered atomic.Bool
	waits      bool // for its own writes

	mu     sync.Mutex
	faults []*writeFault
	late   []func() // writes that have yet to land
}

// state is what the operator has made of each Widget.
type state map[string]result

type result struct {
	Child, Stamp, Status, Note string
	Workers                    int64
}

func newWorld(t *testing.T, env *envtest.Environment, random *rand.Rand, way way, total *tally) *world {
	w := &world{WithT: NewWithT(t), ctx: t.Context(), live: env.Client, random: random, habits: way.habits, total: total}
	w.waits = !way.plain
	var err error
	w.namespace, err = env.NewNamespace(w.ctx)
	w.Expect(err).NotTo(HaveOccurred())
	if way.habits.writesAlways {
		w.patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}, `{"metadata":{"labels":{%q:"yes"}}}`,
			stampKey)
	}
	for _, proxy := range []**testproxy.Proxy{&w.inputs, &w.outputs} {
		*proxy, err = testproxy.Start(env.Config)
		w.Expect(err).NotTo(HaveOccurred())
		t.Cleanup((*proxy).Close)
	}
	w.outputs.Intercept(w.breakWrites)
	config := rest.CopyConfig(w.outputs.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return fault.Transport(func(r *http.Request) (*http.Response, error) {
			if kind := path.Base(r.URL.Path); kind == "widgets" || kind == "secrets" {
				r = r.Clone(r.Context())
				r.URL.Host = strings.TrimPrefix(w.inputs.Config.Host, "http://")
			}
			return next.RoundTrip(r)
		})
	})
	w.populate()

	w.start = func() {
		opts := manager.Options{Scheme: testapi.Scheme()}
		opts.Cache.DefaultNamespaces, opts.Controller.MaxConcurrentReconciles = map[string]cache.Config{w.namespace: {}}, 2
		if !way.plain {
			opts = builder.Instrument(opts)
		}
		w.operator, err = envtest.NewOperator(config, opts)
		w.Expect(err).NotTo(HaveOccurred())
		mgr := w.operator.Manager
		w.Expect(way.setUp(mgr, reconciler{mgr.GetClient(), way.habits, w})).To(Succeed())
		w.Expect(w.operator.Start(w.ctx)).To(Succeed())
	}
	t.Cleanup(func() { w.Expect(w.operator.Stop()).To(Succeed()) })
	w.start()
	return w
}

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name}
}

func (w *world) widget(name string) *testapi.Widget { return &testapi.Widget{ObjectMeta: w.meta(name)} }
func (w *world) child(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: w.meta(name)}
}
func (w *world) secret(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: w.meta(name)} }

func (w *world) ticks() []client.Object {
	return []client.Object{w.widget(tick), w.child(tick), w.secret(tick)}
}

func (w *world) populate() {
	objects := w.ticks()
	for i := range secrets {
		objects = append(objects, w.secret(fmt.Sprint("s", i)))
	}
	for i := range widgets {
		widget := w.widget(fmt.Sprint("w", i))
		widget.Spec = testapi.Spec{Value: "first", SecretName: fmt.Sprint("s", i%secrets), Size: 1}
		objects = append(objects, widget)
	}
	for _, obj := range objects {
		w.Expect(w.live.Create(w.ctx, obj)).To(Succeed())
	}
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// patch does nothing if the object is absent, as a child may be.
func (w *world) patch(obj client.Object, format string, args ...any) {
	w.Expect(client.IgnoreNotFound(w.live.Patch(w.ctx, obj, merge(format, args...)))).To(Succeed())
}

// read returns what the API server holds, and what it should.
func (w *world) read() (actual, right state) {
	var all testapi.WidgetList
	var children corev1.ConfigMapList
	var values corev1.SecretList
	var pods corev1.PodList
	for _, list := range []client.ObjectList{&all, &children, &values, &pods} {
		w.Expect(w.live.List(w.ctx, list, client.InNamespace(w.namespace))).To(Succeed())
	}
	actual, right = state{}, state{}
	for _, widget := range all.Items {
		if widget.Name == tick {
			continue
		}
		i := slices.IndexFunc(values.Items, func(s corev1.Secret) bool { return s.Name == widget.Spec.SecretName })
		want := w.habits.wanted(&widget, &values.Items[i])
		got := result{Status: widget.Status.Value, Note: widget.Status.Phase}
		for _, child := range children.Items {
			if child.Name == widget.Name {
				got.Child, got.Stamp = child.Data["v"], child.Annotations[stampKey]
			} else if child.Labels["worker-of"] == widget.Name {
				got.Workers++
			}
		}
		for _, pod := range pods.Items {
			if pod.Labels["worker-of"] == widget.Name {
				got.Workers++
			}
		}
		actual[widget.Name] = got
		right[widget.Name] = result{
			Child: want, Stamp: stampOf(client.ObjectKeyFromObject(&widget)), Status: want, Note: widget.Labels["note"],
			Workers: widget.Spec.Size,
		}
	}
	return actual, right
}

// countSurplus is called after the reconciler has created a worker for this state of a Widget.
func (w *world) countSurplus(widget *testapi.Widget) {
	workers, _ := w.habits.workers(w.ctx, w.live, widget) // It fails only when the test is over.
	if len(workers) > int(widget.Spec.Size) && !w.unanswered.Load() {
		w.surplus.Add(1)
		w.total.surplus.Add(1)
	}
}

func (w *world) settle() error {
	// The harness lists once for each write since an informer's last event, and other seeds write all the time.
	for _, obj := range w.ticks() {
		w.patch(obj, `{"metadata":{"labels":{"at":"%d"}}}`, time.Now().UnixNano())
	}
	_, err := w.operator.During(w.ctx, func() error { return nil })
	return err
}

// heal ends the faults, and returns the state in which the operator settles. That must be the right one.
func (w *world) heal() (settled state) {
	w.landLateWrites()
	w.inputs.DelayWatches(0)
	w.outputs.DelayWatches(0)
	w.Eventually(func(g Gomega) {
		actual, right := w.read()
		g.Expect(actual).To(Equal(right))
		g.Expect(w.settle()).To(Succeed())
		settled, right = w.read()
		g.Expect(settled).To(Equal(right))
	}, patience, 100*time.Millisecond).Should(Succeed())
	if w.unanswered.Store(false); w.waits {
		w.Expect(w.surplus.Load()).To(BeZero(), "surplus children")
	}
	return settled
}
