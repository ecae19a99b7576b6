package external_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

func TestExternal(t *testing.T) { RunSuite(t, "external") }

// The stored format, spelt out so that a change of it fails here.
const (
	attemptKey = "quietwatch.dev/create-attempt"
	nameKey    = "quietwatch.dev/external-name"
	createdKey = "quietwatch.dev/created-name"
	policyKey  = "quietwatch.dev/deletion-policy"
	markerKey  = "quietwatch.dev/recorded"
	recordType = "quietwatch.dev/Recorded"
	finalizer  = "quietwatch.dev/external-resource"
)

const lag = 300 * time.Millisecond

type widget = testapi.Widget

type resource struct {
	attempt, value  string
	hidden, unready bool
}

// cloud hands out a new id for each Create, unless it is idempotent.
type cloud struct {
	mu         sync.Mutex
	resources  map[string]*resource
	calls      []time.Time
	idempotent bool
	observeErr error
	// onCreate stands around Create. N counts from 1.
	onCreate func(ctx context.Context, n int, create func() string) (string, error)
}

func (c *cloud) with(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *cloud) Create(ctx context.Context, w *widget, attempt string) (string, error) {
	var n int
	c.with(func() { c.calls = append(c.calls, time.Now()); n = len(c.calls) })
	create := func() string {
		id := fmt.Sprint("r-", n)
		c.with(func() {
			for other, r := range c.resources {
				if c.idempotent && r.attempt == attempt {
					id = other
				}
			}
			c.resources[id] = &resource{attempt: attempt, value: w.Spec.Value}
		})
		return id
	}
	if c.onCreate != nil {
		return c.onCreate(ctx, n, create)
	}
	return create(), nil
}

func (c *cloud) Observe(_ context.Context, w *widget, id string) (seen external.Observation, err error) {
	c.with(func() {
		err = c.observeErr
		if r := c.resources[id]; r != nil && !r.hidden {
			seen = external.Observation{Exists: true, UpToDate: r.value == w.Spec.Value, Ready: !r.unready}
		}
	})
	return seen, err
}

func (c *cloud) Update(_ context.Context, w *widget, id string) error {
	c.with(func() { c.resources[id].value = w.Spec.Value })
	return nil
}

func (c *cloud) Delete(_ context.Context, _ *widget, id string) error {
	c.with(func() { delete(c.resources, id) })
	return nil
}

func (c *cloud) ids() (ids []string) {
	c.with(func() { ids = slices.Sorted(maps.Keys(c.resources)) })
	return ids
}

func (c *cloud) creates() (n int) {
	c.with(func() { n = len(c.calls) })
	return n
}

type tagged struct{ *cloud }

func (c tagged) Find(_ context.Context, _ *widget, attempt string) (id string, found bool, _ error) {
	c.with(func() {
		for each, r := range c.resources {
			if r.attempt == attempt && !r.hidden {
				id, found = each, true
			}
		}
	})
	return id, found, nil
}

type mode int

const (
	neither mode = iota
	finder
	deterministic
)

var (
	sky *cloud
	w   *widget
)

var _ = BeforeEach(func() { sky = &cloud{resources: map[string]*resource{}} })
var _ = JustBeforeEach(func() { w = Widget("w", testapi.Spec{}) })

func (m mode) outside() (external.Client[*widget], []external.Option) {
	opts := []external.Option{external.WithVisibilityLag(lag)}
	switch m {
	case finder:
		return tagged{sky}, opts
	case deterministic:
		sky.with(func() { sky.idempotent = true })
		opts = append(opts, external.WithDeterministicExternalName())
	}
	return sky, opts
}

// start runs a process of the operator: it remembers nothing of any other.
func start(ctx context.Context, m mode, rule ...builder.ForOption) *envtest.Operator {
	GinkgoHelper()
	op := NewOperator()
	outside, opts := m.outside()
	Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}, rule...).
		WithPacing(pacing.Policy{PollInterval: 50 * time.Millisecond, Burst: -1}).
		Complete(Must(external.NewReconciler(op.Manager, &widget{}, outside, opts...)))).To(Succeed())
	Start(ctx, op)
	return op
}

func newGuard(m mode) *external.Guard[*widget] {
	outside, opts := m.outside()
	return Must(external.NewGuard[*widget](NewPlainOperator().Manager, &widget{}, outside, opts...))
}

// crash creates w, and leaves it as a process would that died in Create, before or after that took effect.
func crash(ctx context.Context, tookEffect bool) {
	GinkgoHelper()
	w.Finalizers = []string{finalizer}
	Do(ctx, Create(w))
	sky.onCreate = func(_ context.Context, _ int, create func() string) (string, error) {
		if tookEffect {
			create()
		}
		panic("killed")
	}
	Expect(func() { _, _ = newGuard(neither).Create(ctx, w) }).To(PanicWith("killed"))
	sky.onCreate = nil
	Expect(Live(ctx, w).Annotations).To(HaveKeyWithValue(attemptKey, MatchRegexp(`^%s-[0-9a-f]{16}$`, w.UID)))
}

func poke() Act { return Annotate(w, "quietwatch.dev/reconcile-requested-at", time.Now().String()) }

// wipe does what a parent does that sets its child's annotations.
func wipe() Act { return Edit(w, func() { w.Annotations = nil }) }

// replace does what kubectl replace does.
func replace() Act { return Edit(w, func() { w.Annotations, w.Finalizers = nil, nil }) }

func removeAnnotation(key string) Act { return Edit(w, func() { delete(w.Annotations, key) }) }

// reports returns the log lines of the events with this reason. The recorder merges the events themselves.
func reports(reason string) []string {
	return slices.DeleteFunc(Log.Lines(`"reason":"`+reason+`"`), func(line string) bool {
		return !strings.Contains(line, `"level":"info"`)
	})
}

func condition(ctx context.Context, kind string) func() metav1.Condition {
	return func() metav1.Condition {
		if found := meta.FindStatusCondition(Live(ctx, w).Status.Conditions, kind); found != nil {
			return *found
		}
		return metav1.Condition{}
	}
}

func expectOwns(ctx context.Context, id string) {
	GinkgoHelper()
	Eventually(func() map[string]string { return Live(ctx, w).Annotations }).
		Should(And(HaveKeyWithValue(nameKey, id), HaveKeyWithValue(createdKey, id)))
	Eventually(condition(ctx, "Ready")).Should(HaveField("Status", metav1.ConditionTrue))
	Expect(sky.ids()).To(Equal([]string{id}))
}

func expectGone(ctx context.Context) {
	GinkgoHelper()
	Eventually(func() error { return Env.Client.Get(ctx, KeyOf(w), w) }).Should(Satisfy(apierrors.IsNotFound))
}

func expectEvent(ctx context.Context, kind, reason string, note OmegaMatcher) {
	GinkgoHelper()
	Eventually(func() ([]eventsv1.Event, error) {
		var events eventsv1.EventList
		err := Env.Client.List(ctx, &events, client.InNamespace(Namespace))
		return events.Items, err
	}).Should(ContainElement(And(HaveField("Type", kind), HaveField("Reason", reason), HaveField("Note", note))))
}

var twoWaysOut = And(
	ContainSubstring("set the annotation "+nameKey),
	ContainSubstring("remove the annotation "+attemptKey),
)
