package explain_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

func get(h http.Handler, target string) string {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, target, nil))
	return recorder.Body.String()
}

func report(page http.Handler, name string) journal.Report {
	GinkgoHelper()
	var all struct{ Controllers []journal.Report }
	Expect(json.Unmarshal([]byte(get(page, "/?format=json")), &all)).To(Succeed())
	var found journal.Report
	Expect(all.Controllers).To(ContainElement(HaveField("Name", name), &found))
	return found
}

func scrape() string { return get(promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}), "/") }

// metric matches one sample of the spec's controller.
func metric(name, labels string, value int) OmegaMatcher {
	labels = strings.Replace(labels, "$", fmt.Sprintf("controller=%q", Namespace), 1)
	return ContainSubstring("quietwatch_%s_total{%s} %d\n", name, labels, value)
}

var _ = Describe("the page and the metrics", func() {
	It("count what each watch passed and dropped, and why each run came", func(ctx SpecContext) {
		op, w, cm := NewOperator(), Widget("an-objects-name", testapi.Spec{}), ConfigMap("an-objects-name")
		var calls atomic.Int32
		Expect(widgets(op, noStatus).WithPacing(pacing.Policy{Burst: 1, MinInterval: 500 * time.Millisecond}).
			Watches(cm, handlers.EnqueueMapped(func(context.Context, client.Object) ([]reconcile.Request, error) {
				return nil, map[int32]error{1: errors.New("once"), 2: errors.New("twice")}[calls.Add(1)]
			})).Complete(Idle)).To(Succeed())
		page := Must(explain.Handler(op.Manager))
		Start(ctx, op)
		for _, act := range []Act{Create(w), Resize(w), Resize(w), Relabel(w, "a", "b"), Beat(w), Create(cm)} {
			Step(ctx, op, act)
		}

		got := report(page, Namespace)
		Expect(got.Watches).To(Equal([]journal.WatchReport{
			{Name: "For Widget", Rule: "when DesiredStateChanged()", Passed: 4, Dropped: 1},
			{Name: "Watches ConfigMap", Rule: "every event, postponing repeats of noise", Passed: 1},
		}))
		Expect(got.Paths).To(HaveExactElements(
			And(HaveField("Path", "spec.size"), HaveField("Count", uint64(2))), HaveField("Path", "metadata.labels[a]")))
		Expect(got.Latest).To(HaveLen(4))
		Expect(got.Latest[3].Causes).To(ConsistOf(HaveField("Event", journal.Create)))
		Expect(scrape()).To(And(
			metric("events", `$,verdict="passed",watch="For Widget"`, 4),
			metric("events", `$,verdict="dropped",watch="For Widget"`, 1),
			metric("reconciles", `cause="Update",$`, 3),
			metric("lookup_retries", `$,handler="EnqueueMapped"`, 2),
			MatchRegexp(`quietwatch_damped_objects_total{controller=%q} [1-3]\n`, Namespace),
			Not(ContainSubstring("an-objects-name")),
		))
	})

	It("count writes by their result and kind, and the events that IgnoreOwnWrites drops", func(ctx SpecContext) {
		op, w := NewOperator(), Widget("w", testapi.Spec{})
		Expect(widgets(op).Owns(&corev1.ConfigMap{}, builder.IgnoreOwnWrites()).SkipNoOpWrites().Complete(
			withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				child, stale := ConfigMap("child"), w.DeepCopy()
				stale.ResourceVersion = "1"
				Expect(c.Update(ctx, stale)).NotTo(Succeed())
				Expect(c.Update(ctx, ConfigMap("absent"))).NotTo(Succeed())
				return errors.Join(ctrl.SetControllerReference(w, child, c.Scheme()), c.Create(ctx, child),
					c.Update(ctx, w), c.Update(ctx, w))
			}))).To(Succeed())
		page := Must(explain.Handler(op.Manager))
		Start(ctx, op)
		Expect(Step(ctx, op, Create(w))).To(RunTimes(1))

		got := report(page, Namespace)
		type counts = journal.WriteCounts
		Expect(got.Writes).To(HaveExactElements(journal.WritesReport{
			Kind: "ConfigMap", WriteCounts: counts{Changed: 1, Failed: 1}, Verbs: []journal.VerbReport{
				{Verb: "create", WriteCounts: counts{Changed: 1}}, {Verb: "update", WriteCounts: counts{Failed: 1}},
			},
		}, HaveField("WriteCounts", counts{Unchanged: 1, Skipped: 1, Conflict: 1})))
		Expect(got.Watches[1]).To(And(HaveField("Passed", BeZero()), HaveField("Dropped", BeEquivalentTo(1))))
		for _, result := range []string{"unchanged", "skipped", "conflict"} {
			Expect(scrape()).To(metric("writes", `$,kind="Widget.test.quietwatch.dev",result="`+result+`",verb="update"`, 1))
		}
		Expect(get(page, "/")).To(ContainSubstring(`<td>create ConfigMap<td class="number">1<td class="number">0`))
	})

	It("count the writes of upstream's builder and of goroutines under no name", func(ctx SpecContext) {
		op, w := NewOperator(), Widget("w", testapi.Spec{})
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(w).Complete(
			withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				return errors.Join(client.IgnoreNotFound(c.Delete(ctx, Secret("absent"))), c.Update(ctx, w),
					c.Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{}`))))
			}))).To(Succeed())
		page := Must(explain.Handler(op.Manager))
		Start(ctx, op)
		Step(ctx, op, Create(w))
		Expect(op.Manager.GetClient().Create(ctx, ConfigMap("aside"))).To(Succeed())
		Expect(report(page, "").Writes).To(HaveExactElements(
			HaveField("Changed", uint64(1)), HaveField("Refused", uint64(1)), HaveField("Unchanged", uint64(2))))
		Expect(scrape()).To(metric("writes", `controller="",kind="Secret",result="refused",verb="delete"`, 1))
		Expect(get(page, "/")).To(And(ContainSubstring("Other writes"), ContainSubstring("delete Secret")))
	})

	It("start every counter at zero", func() {
		op := NewOperator()
		Expect(widgets(op).WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName")).Complete(Idle)).
			To(Succeed())
		Expect(scrape()).To(And(
			metric("damped_objects", `$`, 0), metric("diagnoses", `$,reason="Fight"`, 0),
			metric("missed_wakes", `$,watch="For Widget"`, 0), metric("postponed_events", `$,watch="For Widget"`, 0),
			metric("writes", `$,kind="Secret",result="conflict",verb="update"`, 0),
			MatchRegexp(`quietwatch_lookup_retries_total{controller=%q,handler="WatchesReferenced Secret.*} 0\n`, Namespace),
		))
	})

	It("count postponed events, and show the paths that repeat", func(ctx SpecContext) {
		op, w := NewOperator(), Widget("w", testapi.Spec{})
		Expect(widgets(op).Adaptive(time.Hour).Complete(Idle)).To(Succeed())
		page := Must(explain.Handler(op.Manager))
		Do(ctx, Create(w))
		Start(ctx, op)
		Eventually(func() uint64 {
			Step(ctx, op, Beat(w))
			return report(page, Namespace).Watches[0].Postponed
		}).WithPolling(0).Should(BeEquivalentTo(1))
		Expect(scrape()).To(metric("postponed_events", `$,watch="For Widget"`, 1))
		Expect(report(page, Namespace).Latest[0].Causes).To(ConsistOf(HaveField("Paths", []string{"status.heartbeat"})))
		Expect(get(page, "/")).To(MatchRegexp(`(?s)1 postponed.*status\.heartbeat.*1 events postponed`))
	})

	It("keep names and keys as text, and show no value of a Secret", func(ctx SpecContext) {
		const marker, hostile = "hunter2hunter2", `</code><script>alert("x")</script>`
		op, secret, w := NewOperator(), Secret("s"), Widget("w", testapi.Spec{SecretName: "s"})
		leak := func(s *corev1.Secret) bool { panic(fmt.Errorf("%s %v", s.Data["key"], s.Annotations)) }
		c, seen := op.Manager.GetClient(), &witness{}
		seen.then = func(ctx context.Context, n int) (reconcile.Result, error) {
			return reconcile.Result{}, c.Create(ctx, ConfigMap(fmt.Sprint("run", n)))
		}
		Expect(widgets(op).ObserveOnly().WithPacing(pacing.Policy{Burst: 1, MinInterval: 200 * time.Millisecond}).
			WatchesReferenced(secret, handlers.ByPath("spec.secretName"), builder.When(predicates.LifecycleOnly())).
			Complete(seen)).To(Succeed())
		Expect(builder.ControllerManagedBy(op.Manager).For(secret, builder.Where(predicates.Satisfying(leak))).
			WithPacing(pacing.Policy{AllowAnnotations: true}).Complete(Idle)).To(Succeed())
		page := Must(explain.Handler(op.Manager))
		secret.Data = map[string][]byte{"key": []byte(marker)}
		secret.Annotations = map[string]string{"note": marker, "quietwatch.dev/drift-interval": marker}
		Do(ctx, Create(w), Create(secret))
		Start(ctx, op)
		Step(ctx, op, Rotate(secret), Annotate(secret, "note", marker+"!"))
		Step(ctx, op, Edit(w, func() { w.Spec.Flags = map[string]string{hostile: marker} }))
		Eventually(func() string {
			var events corev1.EventList
			Expect(Env.Client.List(ctx, &events, client.InNamespace(Namespace))).To(Succeed())
			return fmt.Sprint(events.Items)
		}).Should(And(ContainSubstring("drift-interval"), Not(ContainSubstring(marker))))

		html, logs := get(page, "/"), strings.Join(Log.Lines(""), "")
		Expect(html).To(And(ContainSubstring("&lt;script&gt;alert("), Not(ContainSubstring("<script"))))
		Expect(logs).To(And(ContainSubstring("would miss a wake"), ContainSubstring("panicked")))
		for _, text := range []string{html, get(page, "/?format=json"), logs, fmt.Sprint(seen.all()), scrape()} {
			Expect(text).NotTo(Or(ContainSubstring(marker), ContainSubstring(
				base64.StdEncoding.EncodeToString([]byte(marker[:12])))))
		}
		Expect(html).To(And(ContainSubstring("data[key]"), ContainSubstring("metadata.annotations[note]")))
	})

	It("show a controller that is being observed", func(ctx SpecContext) {
		op, w, secret := NewOperator(), Widget("web", testapi.Spec{SecretName: "pull"}), Secret("pull")
		flags := func(w *testapi.Widget) map[string]string { return w.Spec.Flags }
		Expect(widgets(op, builder.When(predicates.FeatureFlagChanged(flags, "dns.*"))).Named("dns").ObserveOnly().
			Owns(&corev1.Service{}).WatchesReferenced(secret, handlers.ByPath("spec.secretName")).
			Complete(onWidget(op, func(w *testapi.Widget) { w.Status.Value = w.Spec.Value }))).To(Succeed())
		page := Must(explain.Handler(op.Manager))
		Start(ctx, op)
		for _, act := range []Act{
			Create(w), Create(secret), Beat(w), Beat(w), Edit(w, func() { w.Spec.Value = "a" }), Beat(w), Rotate(secret),
			Edit(w, func() { w.Spec.Flags = map[string]string{"dns.ttl": "60"} }),
		} {
			Step(ctx, op, act)
		}
		html := get(page, "/")
		Expect(html).To(And(ContainSubstring("would save 55% of reconciles (5 of 9)"), ContainSubstring("would miss"),
			Not(ContainSubstring("ZgotmplZ")), Not(ContainSubstring("src="))))
		Expect(strings.Count(html, "<path d=")).To(Equal(3))
	})

	It("need Instrument", func() {
		op := NewPlainOperator()
		Expect(explain.Handler(op.Manager)).Error().To(MatchError(ContainSubstring("builder.Instrument")))
		Expect(explain.Diagnoses(op.Manager)).Error().To(MatchError(ContainSubstring("builder.Instrument")))
		Expect(widgets(op).ObserveOnly().Complete(Idle)).To(MatchError(ContainSubstring("builder.Instrument")))
	})
})
