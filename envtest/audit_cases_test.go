package envtest_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

var _ = Describe("With a less common operator, an audit", func() {
	var plain envtest.AuditOptions
	deletions := envtest.AuditOptions{Deletions: true}
	named := func(name string) ctrl.ObjectMeta { return ctrl.ObjectMeta{Namespace: namespace, Name: name} }

	DescribeTable("finds the miss of a request that a restless one wakes", func(ctx SpecContext, order ...string) {
		source := login(ctx, "login")
		for _, name := range order {
			Expect(env.Client.Create(ctx, configMap(name))).To(Succeed())
		}
		beat, app := order[0], order[1]
		op := newOperator(ctrl.Options{})
		c := op.Manager.GetClient()
		write := func(ctx context.Context, name, value string) (ctrl.Result, error) {
			out := &corev1.ServiceAccount{ObjectMeta: named(name)}
			_, err := ctrl.CreateOrUpdate(ctx, c, out, func() error {
				out.Annotations = map[string]string{"value": value}
				return nil
			})
			return ctrl.Result{}, err
		}
		toApp := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: key(app)}}
		})
		Expect(forConfigMaps(op).Watches(&corev1.ServiceAccount{}, toApp).Complete(reconcile.Func(
			func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				if req.Name == beat {
					return write(ctx, "last-synced", time.Now().Format(time.RFC3339Nano))
				}
				unwatched := secret("login")
				if err := c.Get(ctx, key("login"), unwatched); err != nil {
					return ctrl.Result{}, err
				}
				return write(ctx, "copy", string(unwatched.Data["token"]))
			}))).To(Succeed())
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		Expect(missed(audit(ctx, op, source))).NotTo(BeEmpty())
	}, Entry("if the restless one is forced last", "b", "a"), Entry("if it is forced first", "a", "b"))

	It("finds the miss of a reconciler that always returns Requeue", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			_, err := copyToken(ctx, now)
			return ctrl.Result{Requeue: true}, err //nolint:staticcheck // Deprecated, and still honoured upstream.
		})
		Expect(audit(ctx, s.op, s.secret)).NotTo(envtest.MissNothing())
	})

	It("does not blame an edit for a heartbeat that falls due meanwhile", func(ctx SpecContext) {
		var minute atomic.Int32 // The operator's clock, which passes a full minute once during the audit.
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.token() != marker {
				minute.Store(1)
			}
			return now.set(ctx, "token", now.token(), "seenAt",
				time.Unix(60*int64(minute.Load()), 0).Format(time.RFC3339))
		}, watchesSecret(), ownsChild)
		Expect(audit(ctx, s.op, s.secret)).To(envtest.MissNothing())
	})

	It("deletes the children that were made on every run while the edit lasted", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.token() != "" {
				return ctrl.Result{}, nil
			}
			request := configMap("")
			request.GenerateName = "token-request-"
			return ctrl.Result{RequeueAfter: time.Hour}, now.client.Create(ctx, request)
		}, watchesSecret())
		before := len(s.contents(ctx))
		Expect(audit(ctx, s.op, s.secret)).To(envtest.MissNothing())
		Expect(len(s.contents(ctx))).To(Equal(before))
	})

	It("passes an operator that makes its 15 members one at a time", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.parent.Data["replicas"] == "" {
				return ctrl.Result{}, now.client.DeleteAllOf(ctx, &corev1.ServiceAccount{}, client.InNamespace(namespace))
			}
			for i := range 15 {
				member := &corev1.ServiceAccount{ObjectMeta: named("member-" + strconv.Itoa(i))}
				if err := now.client.Get(ctx, client.ObjectKeyFromObject(member), member); err != nil {
					return ctrl.Result{RequeueAfter: 10 * time.Second}, now.client.Create(ctx, member)
				}
			}
			return ctrl.Result{}, nil
		})
		must(s.op.Advance(within(ctx, patience), time.Hour))
		Expect(audit(ctx, s.op, s.parent)).To(envtest.MissNothing())
	})

	It("restores an object that the operator writes in another API version", func(ctx SpecContext) {
		scaler := &autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: named("web")}
		scaler.Spec.MaxReplicas = 5
		scaler.Spec.ScaleTargetRef = autoscalingv1.CrossVersionObjectReference{
			APIVersion: "apps/v1", Kind: "Deployment", Name: "web",
		}
		Expect(env.Client.Create(ctx, scaler)).To(Succeed())
		op := newOperator(ctrl.Options{})
		c := op.Manager.GetClient()
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(&autoscalingv2.HorizontalPodAutoscaler{}).Complete(
			reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				now := &autoscalingv2.HorizontalPodAutoscaler{}
				if err := c.Get(ctx, req.NamespacedName, now); err != nil {
					return ctrl.Result{}, client.IgnoreNotFound(err)
				}
				now.Status.DesiredReplicas = now.Spec.MaxReplicas
				return ctrl.Result{}, c.Status().Update(ctx, now)
			}))).To(Succeed())
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		step(ctx, op, nothing)
		before := scaler.Spec
		report := audit(ctx, op, scaler.DeepCopy())
		GinkgoWriter.Println(report)
		after := &autoscalingv1.HorizontalPodAutoscaler{}
		Expect(env.Client.Get(ctx, key("web"), after)).To(Succeed())
		Expect(after.Spec).To(Equal(before))
		Expect(report).To(envtest.MissNothing())
	})

	nodePortService := func(ctx context.Context, port int32) *corev1.Service {
		service := &corev1.Service{ObjectMeta: named("web"), Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: port}},
		}}
		Expect(env.Client.Create(ctx, service)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return env.Client.Delete(ctx, service) })
		return service
	}
	onlyDeletion := envtest.AuditOptions{Deletions: true, Skip: []envtest.Match{{Path: "spec"}, {Path: "status"}}}

	It("keeps a node port that the user chose", func(ctx SpecContext) {
		service := nodePortService(ctx, 30017)
		s := newShop(ctx, copyToken)
		Expect(s.audit(ctx, onlyDeletion, service)).To(envtest.MissNothing())
		Expect(env.Client.Get(ctx, key("web"), service)).To(Succeed())
		Expect(service.Spec.Ports[0].NodePort).To(BeEquivalentTo(30017))
	})

	It("does not mind a copy of a node port that the API server assigned", func(ctx SpecContext) {
		service := nodePortService(ctx, 0)
		toParent := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: key("parent")}}
		})
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			web := &corev1.Service{}
			if err := now.client.Get(ctx, key("web"), web); err != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			return now.set(ctx, "port", fmt.Sprint(web.Spec.Ports[0].NodePort))
		}, func(b *ctrl.Builder) { b.Watches(&corev1.Service{}, toParent) })
		Expect(must(s.op.AuditWith(within(ctx, patience), onlyDeletion, service))).To(envtest.MissNothing())
	})

	It("keeps a child that the operator does not cache with its owner", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			account := &corev1.ServiceAccount{ObjectMeta: named("runner")}
			if err := ctrl.SetControllerReference(now.parent, account, now.client.Scheme()); err != nil {
				return ctrl.Result{}, err
			}
			return ctrl.Result{}, client.IgnoreAlreadyExists(now.client.Create(ctx, account))
		})
		Expect(s.audit(ctx, deletions, s.parent)).To(envtest.MissNothing())
		account := &corev1.ServiceAccount{}
		Expect(env.Client.Get(ctx, key("runner"), account)).To(Succeed())
		Expect(env.Client.Get(ctx, key("parent"), s.parent)).To(Succeed())
		Expect(account.OwnerReferences[0].UID).To(Equal(s.parent.UID))
	})

	It("gives the fields back to a server-side apply if the context ends", func(ctx SpecContext) {
		ending, end := context.WithCancel(ctx)
		defer end()
		s := newShop(ctx, func(_ context.Context, now shop) (ctrl.Result, error) {
			if value := now.child.Data["applied"]; value != "" && value != "first" {
				end()
			}
			return ctrl.Result{}, nil
		}, ownsChild)
		apply := func(value string) error {
			wanted := corev1apply.ConfigMap("child", namespace).WithData(map[string]string{"applied": value})
			return env.Client.Apply(ctx, wanted, client.FieldOwner("other"))
		}
		step(ctx, s.op, func() error { return apply("first") })
		_, err := s.op.AuditWith(ending, plain, s.child)
		Expect(err).To(MatchError(context.Canceled))
		Expect(apply("second")).To(Succeed())
	})

	It("does not mind a generation that the operator puts into a text", func(ctx SpecContext) {
		w := newWidget(ctx, testapi.Spec{Size: 3})
		op := newWidgetOperator()
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(w).Owns(&corev1.ConfigMap{}).Complete(publish(op, "out",
			ofWidget(func(w *testapi.Widget) string { return fmt.Sprint("Rolled out generation ", w.Generation) }),
		))).To(Succeed())
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		Expect(audit(ctx, op, w)).To(envtest.MissNothing())
	})
})
