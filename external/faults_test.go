package external_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

var (
	errCloud    = errors.New("the cloud is down")
	errConflict = apierrors.NewConflict(schema.GroupResource{Resource: "clouds"}, "a", errCloud)
)

type fault = func(w http.ResponseWriter, r *http.Request, next http.Handler)

// breakPatches gives the operator's patches of metadata to f, for as long as broken says so.
func breakPatches(broken func() bool, f fault) {
	Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/widgets/w") && broken() {
			f(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func status(code int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
}

func loseReply(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

var _ = Describe("when Create fails", func() {
	first := func(f func(create func() string) (string, error)) {
		sky.onCreate = func(_ context.Context, n int, create func() string) (string, error) {
			if n == 1 {
				return f(create)
			}
			return create(), nil
		}
	}

	DescribeTable("the object still gets one resource",
		func(ctx SpecContext, m mode, id string, f func(create func() string) (string, error)) {
			first(f)
			runs := Step(ctx, start(ctx, m), Create(w))
			Expect(runs.Reconciles[0].Err).To(And(MatchError(errConflict), Not(Satisfy(apierrors.IsConflict))))
			expectOwns(ctx, id)
		},
		Entry("after a rejected conflict", neither, "r-2", func(func() string) (string, error) {
			return "", external.Rejected(errConflict)
		}),
		Entry("after two joined rejections", neither, "r-2", func(func() string) (string, error) {
			return "", errors.Join(external.Rejected(errConflict), external.Rejected(errCloud))
		}),
		Entry("after a conflict that took effect", finder, "r-1", func(create func() string) (string, error) {
			create()
			return "", reconcile.TerminalError(errConflict)
		}),
		Entry("after an id beside the error", neither, "r-1", func(create func() string) (string, error) {
			return create(), errConflict
		}),
	)

	DescribeTable("the outcome is unknown", func(ctx SpecContext, err error, cause string) {
		first(func(func() string) (string, error) { return "", err })
		Step(ctx, start(ctx, neither), Create(w))
		Expect(condition(ctx, "Synced")().Message).To(And(twoWaysOut, ContainSubstring(cause)))
		Expect(sky.creates()).To(Equal(1))
	},
		Entry("after a conflict", errConflict, errCloud.Error()),
		Entry("after Waiting", pacing.Waiting("for quota"), "for quota"),
		Entry("after neither an id nor an error", nil, "neither an id"),
		Entry("after a rejection that is joined with a timeout",
			errors.Join(context.DeadlineExceeded, external.Rejected(errCloud)), "deadline exceeded"),
	)

	It("keeps the attempt if only its repeat is rejected", func(ctx SpecContext) {
		crash(ctx, true)
		sky.onCreate = func(_ context.Context, n int, create func() string) (string, error) {
			if n == 2 {
				return "", external.Rejected(errCloud)
			}
			return create(), nil
		}
		start(ctx, deterministic)
		expectOwns(ctx, "r-1")
	})

	It("backs off as errors do, though each attempt wakes it, until the spec changes", func(ctx SpecContext) {
		sky.onCreate = func(context.Context, int, func() string) (string, error) { return "", external.Rejected(errCloud) }
		op := start(ctx, neither)
		Do(ctx, Create(w))
		Eventually(sky.creates).Should(BeNumerically(">=", 10))
		sky.with(func() {
			for i := range 9 {
				Expect(sky.calls[i+1].Sub(sky.calls[i])).To(BeNumerically(">=", 5*time.Millisecond<<i))
			}
			AddReportEntry("ten calls took", sky.calls[9].Sub(sky.calls[0]))
		})
		var before int
		Step(ctx, op, func(ctx context.Context) error {
			before = sky.creates()
			return Resize(w)(ctx)
		})
		Expect(sky.creates()).To(Equal(before + 1))
		Expect(Live(ctx, w).Annotations).To(BeEmpty())
	})

	It("carries both errors if recording that fails too", func(ctx SpecContext) {
		first(func(func() string) (string, error) { return "", external.Rejected(errCloud) })
		var mended atomic.Bool
		breakPatches(func() bool { return sky.creates() == 1 && !mended.Load() }, status(http.StatusBadGateway))
		both := And(ContainSubstring(errCloud.Error()), ContainSubstring("recording the outcome"))
		runs := Step(ctx, start(ctx, neither), Create(w), func(ctx context.Context) error {
			defer mended.Store(true)
			Eventually(condition(ctx, "Synced")).Should(HaveField("Message", both))
			return nil
		})
		Expect(runs.Reconciles[0].Err).To(MatchError(both))
		expectOwns(ctx, "r-2")
	})
})

var _ = Describe("a Guard", func() {
	JustBeforeEach(func(ctx SpecContext) { Do(ctx, Create(w)) })

	DescribeTable("records the id after its context has ended, through", func(ctx SpecContext, f fault) {
		ending, end := context.WithCancel(ctx)
		sky.onCreate = func(_ context.Context, _ int, create func() string) (string, error) {
			end()
			return create(), nil
		}
		var faults atomic.Int32
		breakPatches(func() bool { return sky.creates() > 0 && faults.Add(1) <= 3 }, f)
		Expect(newGuard(neither).Create(ending, w)).To(Equal("r-1"))
		Expect(w.Annotations).To(HaveKeyWithValue(nameKey, "r-1"))
		Expect(Live(ctx, w).Annotations).To(HaveKeyWithValue(nameKey, "r-1"))
		Expect(faults.Load()).To(BeNumerically(">", 0))
	},
		Entry("cut connections", func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }),
		Entry("lost replies", loseReply),
		Entry("5xx replies", status(http.StatusInternalServerError)),
		Entry("conflicts", func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			Do(r.Context(), Beat(Widget("w", testapi.Spec{})))
			next.ServeHTTP(rw, r)
		}),
	)

	It("remembers an id that it could not record, for the next call", func(ctx SpecContext) {
		breakPatches(func() bool { return sky.creates() > 0 }, status(http.StatusServiceUnavailable))
		guard := newGuard(neither)
		Expect(guard.Create(ctx, w)).Error().To(MatchError(ContainSubstring("recording the outcome")))
		Proxy.Intercept(nil)
		Expect(guard.Create(ctx, Live(ctx, w))).To(Equal("r-1"))
		Expect(sky.creates()).To(Equal(1))
	})

	It("is not stopped by an attempt that it stored and never made", func(ctx SpecContext) {
		var broken atomic.Int32
		breakPatches(func() bool { return broken.Add(1) == 1 }, loseReply)
		guard := newGuard(neither)
		Expect(guard.Create(ctx, w)).Error().To(HaveOccurred())
		Expect(Live(ctx, w).Annotations).To(HaveKey(attemptKey))
		Expect(guard.Create(ctx, w)).To(Equal("r-1"))
	})

	DescribeTable("never creates twice from a stale object", func(ctx SpecContext, m mode) {
		fresh, pending := w.DeepCopy(), Widget("w", testapi.Spec{})
		sky.onCreate = func(ctx context.Context, _ int, create func() string) (string, error) {
			Live(ctx, pending)
			return create(), nil
		}
		guard := newGuard(m)
		Expect(guard.Create(ctx, w)).To(Equal("r-1"))
		for _, g := range []*external.Guard[*widget]{guard, newGuard(m)} {
			Expect(g.Create(ctx, fresh.DeepCopy())).Error().To(Satisfy(apierrors.IsConflict))
			Expect(g.Create(ctx, pending.DeepCopy())).To(Equal("r-1"))
		}
		Expect(sky.creates()).To(Equal(1))
	},
		Entry("with neither", neither), Entry("with a Finder", finder), Entry("with a deterministic name", deterministic),
	)

	It("lets one of many replicas create, and the others wait", func(ctx SpecContext) {
		replica := func() *external.Guard[*widget] {
			return Must(external.NewGuard[*widget](NewPlainOperator().Manager, w, tagged{sky}))
		}
		late := replica()
		sky.onCreate = func(ctx context.Context, _ int, create func() string) (string, error) {
			Expect(late.Create(ctx, Live(ctx, Widget("w", testapi.Spec{})))).Error().To(Satisfy(pacing.IsWaiting))
			return create(), nil
		}
		var all sync.WaitGroup
		guards := []*external.Guard[*widget]{replica(), replica(), replica(), replica()}
		for _, guard := range guards {
			all.Go(func() {
				defer GinkgoRecover()
				_, _ = guard.Create(ctx, w.DeepCopy())
			})
		}
		all.Wait()
		// The one that stored the attempt may have met another's write before it could call Create. It then tries again.
		for _, guard := range guards {
			_, _ = guard.Create(ctx, Live(ctx, Widget("w", testapi.Spec{})))
		}
		Expect(late.Create(ctx, Live(ctx, w))).To(Equal("r-1"))
		Expect(sky.creates()).To(Equal(1))
	})

	It("says so if the object went during Create, and leaves its successor alone", func(ctx SpecContext) {
		successor := Widget("w", testapi.Spec{})
		sky.onCreate = func(ctx context.Context, _ int, create func() string) (string, error) {
			Do(ctx, Delete(w), Create(successor))
			return create(), nil
		}
		Expect(newGuard(neither).Create(ctx, w)).Error().To(MatchError(ContainSubstring(`"r-1" was created, but`)))
		Expect(Live(ctx, successor).Annotations).To(BeEmpty())
		expectEvent(ctx, "Warning", "Orphaned", ContainSubstring("r-1"))
	})
})

var _ = Describe("an outside error within Waiting", func() {
	It("does not pass for the object's not found", func(ctx SpecContext) {
		sky.onCreate = func(ctx context.Context, _ int, _ func() string) (string, error) {
			err := Env.Client.Get(ctx, KeyOf(Secret("parent")), &corev1.Secret{})
			return "", external.Rejected(pacing.Waiting("for the parent: %w", err))
		}
		Do(ctx, Create(w))
		_, err := newGuard(neither).Create(ctx, w)
		Expect(pacing.IsWaiting(err)).To(BeTrue())
		Expect(apierrors.IsNotFound(err)).To(BeFalse(), "IsNotFound(%v)", err)
	})

	It("does not pass for the object's conflict", func(ctx SpecContext) {
		sky.onCreate = func(context.Context, int, func() string) (string, error) {
			return "", external.Rejected(pacing.Waiting("for the parent: %w", errConflict))
		}
		Step(ctx, start(ctx, neither), Create(w))
		Eventually(condition(ctx, "Synced")).Should(HaveField("Reason", "Waiting"))
	})
})
