package explore_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// secretText is a value, and so must reach no report.
const secretText = "hunter-two"

var (
	env   *envtest.Environment
	whole = flag.Bool("whole", false, "try every fault on the planted bugs, and not only one that shows each")
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	var err error
	env, err = envtest.Start(context.Background(), envtest.Options{Scheme: testapi.Scheme(), CRDs: testapi.CRDs()})
	if err != nil {
		panic(err)
	}
	m.Run()
	if err := env.Stop(); err != nil {
		panic(err)
	}
}

// explore also checks that the cluster is left as it was.
func explore(
	ctx context.Context, t testing.TB, opts envtest.ExploreOptions, scenario func() envtest.Scenario,
) (envtest.Exploration, error) {
	g := NewWithT(t)
	before := contents(t)
	found, err := env.Explore(ctx, opts, scenario)
	t.Log(found)
	g.Expect(contents(t)).To(Equal(before))
	g.Expect(found.String()).NotTo(ContainSubstring(secretText))
	return found, err
}

func contents(t testing.TB) (texts []string) {
	namespaces, maps, widgets := &corev1.NamespaceList{}, &corev1.ConfigMapList{}, &testapi.WidgetList{}
	for _, list := range []client.ObjectList{namespaces, maps, widgets} {
		NewWithT(t).Expect(env.Client.List(t.Context(), list)).To(Succeed())
	}
	for _, namespace := range namespaces.Items {
		texts = append(texts, fmt.Sprint(namespace.UID, namespace.Labels))
	}
	for _, obj := range maps.Items {
		if obj.Namespace != "kube-system" {
			texts = append(texts, obj.Name)
		}
	}
	return append(texts, fmt.Sprint(len(widgets.Items)))
}

func TestPlantedBugs(t *testing.T) {
	for name, bug := range map[string]struct {
		logic       func(turn) error
		steps       []envtest.Step
		fault, says string
	}{
		"one check for two creates": {
			oneCheckForTwoCreates, nil, "create/crash/create ConfigMap shop/first", "shop/second    <- never done",
		},
		"a status only after a change": {
			statusOnlyAfterAChange, []envtest.Step{change}, "change/fail/update status of Widget shop/main",
			"status.phase of Widget shop/main has another value",
		},
		"a swallowed error": {
			swallowedError, []envtest.Step{remove}, "delete/fail/delete RoleBinding shop/admin",
			"RoleBinding shop/admin exists",
		},
		"a label that goes first": {
			labelGoesFirst, []envtest.Step{change}, "change/crash/update Namespace default",
			"1. update Namespace default (metadata.labels[example.com/tenant])",
		},
		"a generated name": {
			generatedChild, nil, "create/stale/create ConfigMap shop/worker-*", "more of ConfigMap shop/worker-*",
		},
		"a password made twice": {
			passwordMadeTwice, nil, "create/fail/create Secret shop/client",
			"data[password] of Secret shop/server is not equal to data[password] of Secret shop/client",
		},
		"an id stored late": {
			idStoredLate, nil, "create/crash before/update status of Widget shop/main", "more of Outside *",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, steps := NewWithT(t), append([]envtest.Step{create}, bug.steps...)
			opts := envtest.ExploreOptions{Only: bug.fault}
			if *whole {
				opts.Only = ""
				g.Expect(explore(t.Context(), t, opts, scenarioOf(bug.logic, true, steps...))).To(envtest.Recover())
			}
			found, err := explore(t.Context(), t, opts, scenarioOf(bug.logic, false, steps...))
			g.Expect(found, err).NotTo(envtest.Recover())
			g.Expect(found.Divergences).To(ContainElement(HaveField("Faults", ContainElement(bug.fault))))
			g.Expect(len(found.Divergences)).To(BeNumerically("<=", len(steps)), "one for each cause")
			g.Expect(found.String()).To(And(ContainSubstring(bug.says), ContainSubstring("A restart does not repair")))
		})
	}
}

func TestACorrectOperatorWithAllThatVariesUnderItsRole(t *testing.T) {
	g, role := NewWithT(t), filepath.Join(t.TempDir(), "role.yaml")
	g.Expect(os.WriteFile(role, []byte(`{kind: ClusterRole, rules: [{apiGroups: ["*"], resources: ["*"],
  verbs: [get, list, watch, create, update]}]}`), 0o600)).To(Succeed())
	cfg, err := env.ConfigFor(t.Context(), role)
	g.Expect(err).NotTo(HaveOccurred())
	steps := []envtest.Step{create}
	if *whole {
		steps = append(steps, change)
	}
	found, err := explore(t.Context(), t, envtest.ExploreOptions{}, func() envtest.Scenario {
		s := scenarioOf(database, true, steps...)()
		s.Config, s.StandIns, s.Outside = cfg, []envtest.StandIn{envtest.Workloads}, nil
		return s
	})
	g.Expect(found, err).To(envtest.Recover())
	g.Expect(found.Trials).To(BeNumerically(">=", 15))
}

func TestARequestThatWaitsForItsOwnWriteIsIdle(t *testing.T) {
	opts := envtest.ExploreOptions{Only: "create/stale/create ConfigMap shop/worker-*"}
	NewWithT(t).Expect(explore(t.Context(), t, opts, func() envtest.Scenario {
		s := scenarioOf(nil, false, create)()
		s.Options = func() ctrl.Options { return builder.Instrument(ctrl.Options{Scheme: testapi.Scheme()}) }
		s.SetUp = func(mgr ctrl.Manager) error {
			return builder.ControllerManagedBy(mgr).For(widget()).Owns(&corev1.ConfigMap{}).
				Complete(reconcile.AsReconciler(mgr.GetClient(), reconciler(func(ctx context.Context, w *testapi.Widget) error {
					return generatedChild(turn{Client: mgr.GetClient(), ctx: ctx, w: w})
				})))
		}
		return s
	})).To(And(envtest.Recover(), HaveField("Trials", 1)))
}

func TestAWriteThatIsOnItsWayAtACrashCounts(t *testing.T) {
	replaces := func(t turn) error {
		var writes errgroup.Group
		for _, name := range []string{"a", "b", "c", "d"} {
			writes.Go(func() error {
				child := &corev1.ConfigMap{ObjectMeta: named(name)}
				if t.has(child) && child.Data["value"] != t.w.Spec.Value {
					return client.IgnoreNotFound(t.Delete(t.ctx, child))
				}
				_, err := t.ensure(child, func() { child.Data = map[string]string{"value": t.w.Spec.Value} })
				return err
			})
		}
		return writes.Wait()
	}
	NewWithT(t).Expect(explore(t.Context(), t, envtest.ExploreOptions{Only: "change/crash/delete ConfigMap shop/a"},
		scenarioOf(replaces, true, create, change))).To(envtest.Recover())
}

func TestAFinalizerThatGoesBeforeTheOutsideCall(t *testing.T) {
	g := NewWithT(t)
	found, err := explore(t.Context(), t, envtest.ExploreOptions{Only: "delete/crash/update Widget shop/main"},
		scenarioOf(func(t turn) error {
			if t.w.DeletionTimestamp == nil {
				t.cloud["record"] = "there"
				controllerutil.AddFinalizer(t.w, finalizer)
				return t.Update(t.ctx, t.w)
			}
			t.w.Finalizers = nil
			if err := t.Update(t.ctx, t.w); err != nil {
				return err
			}
			delete(t.cloud, "record")
			return nil
		}, false, create, remove))
	g.Expect(found, err).NotTo(envtest.Recover())
	g.Expect(found.String()).To(And(ContainSubstring("(its last finalizer)\n"), ContainSubstring("only after it")))
}

func TestAnOperatorThatGivesUpIsStartedAgain(t *testing.T) {
	opts := envtest.ExploreOptions{Only: "the operator starts/fail/create ConfigMap default/settings"}
	NewWithT(t).Expect(explore(t.Context(), t, opts, func() envtest.Scenario {
		s := scenarioOf(oneCheckForTwoCreates, true, create)()
		setUp, settings := s.SetUp, ctrl.ObjectMeta{Namespace: "default", Name: "settings"}
		s.SetUp = func(mgr ctrl.Manager) error {
			err := mgr.GetClient().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: settings})
			return errors.Join(client.IgnoreAlreadyExists(err), setUp(mgr))
		}
		return s
	})).To(envtest.Recover())
}

func TestAcceptAndARestartThatRepairs(t *testing.T) {
	g := NewWithT(t)
	noRetry := func(t turn) error {
		_ = t.own(&corev1.ConfigMap{ObjectMeta: named("first")})
		return nil
	}
	found, err := explore(t.Context(), t, envtest.ExploreOptions{
		Only:   ` "create/fail/create ConfigMap shop/first" `,
		Accept: []envtest.Match{{Kind: schema.GroupKind{Kind: "ConfigMap"}}},
	}, scenarioOf(noRetry, false, create))
	g.Expect(found, err).To(envtest.Recover())
	g.Expect(found.Divergences).To(ConsistOf(HaveField("Changes", ConsistOf(HaveField("Object.Name", "first")))))
	g.Expect(found.String()).To(And(ContainSubstring("(accepted)"), ContainSubstring("A restart repairs this")))
}

func TestALastingErrorAndAnExtraDelete(t *testing.T) {
	g := NewWithT(t)
	// It starts again from nothing if it finds its work half done, and then cannot go on.
	clumsy := func(t turn) error {
		first, second := &corev1.ConfigMap{ObjectMeta: named("first")}, &corev1.ConfigMap{ObjectMeta: named("second")}
		if t.w.Spec.Value == secretText {
			return t.own(first)
		}
		if err := t.own(second); err != nil && !apierrors.IsAlreadyExists(err) {
			t.cloud["broken"] = "yes"
			return errors.Join(err, t.Delete(t.ctx, first))
		}
		if err := t.own(first); err != nil || t.cloud["broken"] == "" {
			return err
		}
		return errors.New(secretText)
	}
	found, err := explore(t.Context(), t, envtest.ExploreOptions{Only: "change/fail/create ConfigMap shop/second"},
		scenarioOf(clumsy, false, create, change))
	g.Expect(found, err).NotTo(envtest.Recover())
	g.Expect(found.String()).To(And(ContainSubstring(`controller "widget" keeps failing for shop/main`),
		ContainSubstring("has deleted ConfigMap shop/first more often")))
}

func TestWhatAlsoShowsWithoutAFaultIsARace(t *testing.T) {
	g, runs := NewWithT(t), 0
	found, err := explore(t.Context(), t, envtest.ExploreOptions{Only: "create/fail/create ConfigMap shop/first"},
		func() envtest.Scenario {
			runs++
			return scenarioOf(func(t turn) error {
				first := &corev1.ConfigMap{ObjectMeta: named("first")}
				_, err := t.ensure(first, func() { first.Data = map[string]string{"late": fmt.Sprint(runs > 3)} })
				return err
			}, false, create)()
		})
	g.Expect(found, err).To(envtest.Recover())
	g.Expect(found.String()).To(ContainSubstring("A race, which also shows without a fault"))
}

func TestADeadlineReturnsWhatWasFound(t *testing.T) {
	g, runs := NewWithT(t), 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	found, err := explore(ctx, t, envtest.ExploreOptions{}, func() envtest.Scenario {
		runs++
		return scenarioOf(func(t turn) error {
			if err := oneCheckForTwoCreates(t); err != nil || runs < 10 {
				return err
			}
			cancel()
			return nil
		}, false, create)()
	})
	g.Expect(found, err).To(And(HaveField("Incomplete", true), HaveField("Divergences", HaveLen(1))))
	found.Divergences = nil
	g.Expect(found).NotTo(envtest.Recover())
}

func TestErrorsBeforeTheFirstTrial(t *testing.T) {
	fine := scenarioOf(oneCheckForTwoCreates, true, create)
	for cause, test := range map[string]struct {
		opts     envtest.ExploreOptions
		scenario func() envtest.Scenario
	}{
		"is nil":         {},
		"no SetUp":       {scenario: func() envtest.Scenario { return envtest.Scenario{} }},
		"no Steps":       {scenario: scenarioOf(nil, false)},
		"two steps":      {scenario: scenarioOf(nil, false, create, create)},
		"needs a Name":   {scenario: scenarioOf(nil, false, envtest.Step{})},
		"give it a unit": {envtest.ExploreOptions{Horizon: 65}, fine},
		"Accept[0]":      {envtest.ExploreOptions{Accept: []envtest.Match{{Controller: "wigdet"}}}, fine},
		"no fault is":    {envtest.ExploreOptions{Only: "create/burn"}, fine},
		`step "change"`:  {scenario: scenarioOf(nil, false, change)},
		"no write":       {scenario: scenarioOf(func(turn) error { return nil }, false, create)},
		"keeps failing":  {scenario: scenarioOf(func(turn) error { return errors.New("no") }, false, create)},
		"has panicked":   {scenario: scenarioOf(nil, false, create)},
		"does not settle": {envtest.ExploreOptions{Horizon: time.Hour}, func() envtest.Scenario {
			s := fine()
			s.SetUp = func(mgr ctrl.Manager) error {
				return ctrl.NewControllerManagedBy(mgr).For(widget()).Complete(reconcile.Func(
					func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{RequeueAfter: 1}, nil }))
			}
			return s
		}},
	} {
		found, err := explore(t.Context(), t, test.opts, test.scenario)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(cause)))
		NewWithT(t).Expect(found).To(And(HaveField("Trials", 0), Not(envtest.Recover())))
	}
	foreign := &envtest.Environment{Config: env.Config, Client: env.Client}
	NewWithT(t).Expect(foreign.Explore(t.Context(), envtest.ExploreOptions{}, fine)).Error().
		To(MatchError(ContainSubstring("wipes the cluster")))
}

// BenchmarkExplore explores an operator that makes 20 children, with all three faults for each.
func BenchmarkExplore(b *testing.B) {
	twenty := func(t turn) (err error) {
		for i := 0; i < 20 && err == nil; i++ {
			err = t.own(&corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("child-", i))})
		}
		return err
	}
	for b.Loop() {
		found, err := env.Explore(b.Context(), envtest.ExploreOptions{}, func() envtest.Scenario {
			s := scenarioOf(twenty, true, create)()
			s.Outside = nil
			return s
		})
		NewWithT(b).Expect(found, err).To(envtest.Recover())
		b.ReportMetric(float64(found.Trials), "trials")
	}
}
