package envtest_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
)

var _ = Describe("An audit's verdict", func() {
	var plain envtest.AuditOptions

	It("does not depend on the order, with an operator that refuses to scale down", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.parent.Data["replicas"] < now.child.Data["replicas"] {
				return ctrl.Result{}, nil
			}
			return now.set(ctx, "replicas", now.parent.Data["replicas"], "token", now.token())
		})
		one, other := s.audit(ctx, plain, s.parent, s.secret), s.audit(ctx, plain, s.secret, s.parent)
		Expect(causes(one)).To(Equal([]string{"Missed login"}))
		Expect(other).To(Equal(one))
	})

	It("does not depend on the second", func(ctx SpecContext) {
		var crossings atomic.Int32
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			data, stamp := now.child.Data, time.Now().Format(time.RFC3339)
			switch {
			case data["replicas"] != now.parent.Data["replicas"]:
				if crossings.Add(1) == 1 { // The forced reconcile of the first edit falls in a later second.
					defer func() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }()
				}
				return now.set(ctx, "replicas", now.parent.Data["replicas"], "changedAt", stamp, "restartedAt", stamp)
			case data["changedAt"] != "" && data["restartedAt"] <= data["changedAt"]:
				return now.set(ctx, "restartedAt", stamp)
			}
			return ctrl.Result{}, nil
		})
		Expect(missed(s.audit(ctx, plain, s.parent))).To(BeEmpty())
	})

	It("drops a finding that does not show again", func(ctx SpecContext) {
		var once atomic.Bool
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.token() != marker && !once.Swap(true) {
				return now.set(ctx, "once", "true")
			}
			return ctrl.Result{}, nil
		})
		Expect(s.audit(ctx, plain, s.secret)).To(envtest.MissNothing())
		Expect(once.Load()).To(BeTrue())
	})

	It("fails for an operator that was failing before any edit", func(ctx SpecContext) {
		s := newShop(ctx, func(context.Context, shop) (ctrl.Result, error) {
			return ctrl.Result{}, apierrors.NewForbidden(corev1.Resource("secrets"), "login", errors.New(marker))
		})
		report := must(s.op.Audit(ctx, s.secret))
		Expect(report).NotTo(envtest.MissNothing())
		Expect(causes(report)).To(Equal([]string{"Failed"}))
		Expect(report.String()).To(And(ContainSubstring("Forbidden on secrets, before any"), Not(ContainSubstring(marker))))
	})

	It("fails for a panic, but not for an error in a request that the edit woke", func(ctx SpecContext) {
		s := newShop(ctx, func(_ context.Context, now shop) (ctrl.Result, error) {
			if now.parent.Data["replicas"] == "" {
				panic("no replicas")
			}
			if now.token() == "" {
				return ctrl.Result{}, errors.New("no token")
			}
			return ctrl.Result{}, nil
		}, watchesSecret())
		report := s.audit(ctx, plain, s.secret)
		Expect(report.Problems).To(BeEmpty())
		Expect(report.Tolerated).To(ConsistOf(HaveField("Edits", HaveEach(HaveField("Object", key("login"))))))
		Expect(report).To(envtest.MissNothing())

		report = s.audit(ctx, plain, s.parent)
		Expect(causes(report)).To(Equal([]string{"Panicked parent"}))
		Expect(report).NotTo(envtest.MissNothing())
	})

	It("counts a forced reconcile that fails as a miss", func(ctx SpecContext) {
		s := newShop(ctx, func(_ context.Context, now shop) (ctrl.Result, error) {
			if now.token() == "" {
				return ctrl.Result{}, errors.New("no token")
			}
			return ctrl.Result{}, nil
		})
		report := s.audit(ctx, plain, s.secret)
		Expect(causes(report)).To(Equal([]string{"Missed login"}))
		Expect(report.String()).To(ContainSubstring("A forced reconcile then failed"))
	})

	// A phased reconciler takes note in one reconcile, and relies on the event of that write for the next.
	phased := func(ctx context.Context, now shop) (ctrl.Result, error) {
		if want := "for " + now.parent.Data["replicas"]; now.child.Data["noted"] != want {
			return now.set(ctx, "noted", want)
		}
		return now.set(ctx, "done", now.child.Data["noted"])
	}

	It("tells unfinished work from a miss, and fails for it with or without options", func(ctx SpecContext) {
		s := newShop(ctx, phased)
		report := must(s.op.Audit(ctx, s.parent))
		Expect(causes(report)).To(Equal([]string{"Unfinished", "Unfinished parent"}))
		Expect(report).NotTo(envtest.MissNothing())
		Expect(report.String()).To(ContainSubstring("It needs a second run"))
		Expect(s.audit(ctx, plain, s.parent)).NotTo(envtest.MissNothing())
	})

	It("finds no unfinished work if the reconciler gets its second run", func(ctx SpecContext) {
		s := newShop(ctx, phased, ownsChild)
		Expect(s.audit(ctx, plain, s.parent).Problems).To(BeEmpty())
	})

	It("comes beside the error if the context ends, and the cluster is restored", func(ctx SpecContext) {
		ending, end := context.WithCancel(ctx)
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.parent.Data["replicas"] != "3" {
				end()
				return now.set(ctx, "scaled", "once")
			}
			return copyToken(ctx, now)
		})
		before := s.contents(ctx)
		report, err := s.op.Audit(ending, s.secret, s.parent)
		Expect(err).To(MatchError(context.Canceled))
		Expect(report).To(HaveField("Incomplete", true))
		Expect(causes(report)).To(Equal([]string{"Missed login"}))
		Expect(s.contents(ctx)).To(Equal(before))
	})

	It("is incomplete if no controller runs", func(ctx SpecContext) {
		report := audit(ctx, startWith(ctx, ctrl.Options{}, idle), login(ctx, "login"))
		Expect(report).NotTo(envtest.MissNothing())
		Expect(report.String()).To(ContainSubstring("No controller reconciles anything"))
	})
})

var _ = Describe("After an edit, an audit", func() {
	var plain envtest.AuditOptions

	It("deletes an extra child despite its finalizer, and creates a deleted one again", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.parent.Data["replicas"] == "3" {
				return ctrl.Result{}, nil
			}
			extra := secret("extra")
			extra.Finalizers = []string{"example.com/keep"}
			return ctrl.Result{}, errors.Join(client.IgnoreAlreadyExists(now.client.Create(ctx, extra)),
				client.IgnoreNotFound(now.client.Delete(ctx, now.child)))
		})
		Expect(s.audit(ctx, plain, s.parent)).To(envtest.MissNothing())
	})

	It("does not mind a copy of a resourceVersion", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			return now.set(ctx, "secretVersion", "login@"+now.secret.ResourceVersion)
		}, watchesSecret())
		Expect(s.audit(ctx, plain, s.secret)).To(envtest.MissNothing())
	})

	It("does not mind a digest of a UID", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			return now.set(ctx, "secretVersion", fmt.Sprintf("%x", sha256.Sum256([]byte(now.secret.UID))))
		}, watchesSecret())
		Expect(s.audit(ctx, envtest.AuditOptions{Deletions: true}, s.secret)).To(envtest.MissNothing())
	})

	It("gives the fields back to a server-side apply", func(ctx SpecContext) {
		s := newShop(ctx, copyToken, ownsChild)
		apply := func(value string) error {
			wanted := corev1apply.ConfigMap("child", namespace).WithData(map[string]string{"applied": value})
			return env.Client.Apply(ctx, wanted, client.FieldOwner("other"))
		}
		step(ctx, s.op, func() error { return apply("first") })
		Expect(s.audit(ctx, plain, s.child)).To(envtest.MissNothing())
		Expect(apply("second")).To(Succeed())
	})

	DescribeTable("names the Skip entry, if the operator remembers the edit", func(ctx SpecContext, fails bool) {
		var scaled atomic.Bool
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if scaled.CompareAndSwap(false, now.parent.Data["replicas"] != "3"); scaled.Load() && fails {
				return ctrl.Result{}, errors.New("jammed")
			}
			return now.set(ctx, "scaled", fmt.Sprint(scaled.Load()))
		})
		skip := envtest.Match{Kind: schema.GroupKind{Kind: "ConfigMap"}, Path: "data[replicas]"}
		Expect(s.audit(ctx, envtest.AuditOptions{Skip: []envtest.Match{skip}}, s.parent)).To(envtest.MissNothing())

		report := s.audit(ctx, envtest.AuditOptions{Accept: []envtest.Match{skip}}, s.parent)
		Expect(report).To(And(HaveField("Incomplete", true), Not(envtest.MissNothing())))
		Expect(causes(report)).To(ContainElement("Irreversible parent"))
		Expect(report.String()).To(ContainSubstring(
			`Add to AuditOptions.Skip: {Kind: schema.GroupKind{Group: "", Kind: "ConfigMap"}, Path: "data[replicas]"}`))
	}, Entry("in a child", false), Entry("by failing", true))
})
