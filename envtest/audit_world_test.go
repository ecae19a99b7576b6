package envtest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
)

// shop has a controller named "app" for the ConfigMap "parent". Unless a test wires more, it watches neither the Secret
// "login" nor the ConfigMap "child".
type shop struct {
	op            *envtest.Operator
	client        client.Client
	parent, child *corev1.ConfigMap
	secret        *corev1.Secret
}

// shopLogic gets the objects as the cache holds them. One that is absent has only its name.
type shopLogic func(ctx context.Context, now shop) (ctrl.Result, error)

func newShop(ctx context.Context, logic shopLogic, wire ...func(*ctrl.Builder)) shop {
	GinkgoHelper()
	s := shop{parent: configMap("parent"), child: configMap("child"), secret: login(ctx, "login")}
	s.parent.Data, s.child.Data = map[string]string{"replicas": "3"}, map[string]string{"replicas": "3"}
	Expect(env.Client.Create(ctx, s.parent)).To(Succeed())
	Expect(ctrl.SetControllerReference(s.parent, s.child, env.Client.Scheme())).To(Succeed())
	Expect(env.Client.Create(ctx, s.child)).To(Succeed())

	s.op = newOperator(ctrl.Options{})
	s.client = s.op.Manager.GetClient()
	b := ctrl.NewControllerManagedBy(s.op.Manager).Named("app").For(s.parent, builder.WithPredicates(
		predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == "parent" })))
	for _, more := range wire {
		more(b)
	}
	Expect(b.Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		now := shop{client: s.client, parent: configMap("parent"), child: configMap("child"), secret: secret("login")}
		for _, obj := range []client.Object{now.parent, now.child, now.secret} {
			obj.SetNamespace(req.Namespace)
			if err := s.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); client.IgnoreNotFound(err) != nil {
				return ctrl.Result{}, err
			}
		}
		if now.parent.UID == "" {
			return ctrl.Result{}, nil
		}
		return logic(ctx, now)
	}))).To(Succeed())
	Expect(s.op.Start(within(ctx, patience))).To(Succeed())
	return s
}

func ownsChild(b *ctrl.Builder) { b.Owns(&corev1.ConfigMap{}) }

func watchesSecret(filters ...predicate.Predicate) func(*ctrl.Builder) {
	toParent := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: "parent"}}}
	})
	return func(b *ctrl.Builder) { b.Watches(&corev1.Secret{}, toParent, builder.WithPredicates(filters...)) }
}

// set writes entries of the child, and creates that if it is absent.
func (s shop) set(ctx context.Context, pairs ...string) (ctrl.Result, error) {
	_, err := ctrl.CreateOrUpdate(ctx, s.client, s.child, func() error {
		if s.child.Data == nil {
			s.child.Data = map[string]string{"replicas": "3"}
		}
		for pair := range slices.Chunk(pairs, 2) {
			s.child.Data[pair[0]] = pair[1]
		}
		return ctrl.SetControllerReference(s.parent, s.child, s.client.Scheme())
	})
	return ctrl.Result{}, err
}

func (s shop) token() string { return string(s.secret.Data["token"]) }

func copyToken(ctx context.Context, now shop) (ctrl.Result, error) {
	return now.set(ctx, "token", now.token())
}

// audit also checks that the audit leaves the namespace's ConfigMaps and Secrets as they were.
func (s shop) audit(ctx context.Context, opts envtest.AuditOptions, objects ...client.Object) envtest.Report {
	GinkgoHelper()
	before := s.contents(ctx)
	report := must(s.op.AuditWith(within(ctx, 2*patience), opts, objects...))
	if GinkgoWriter.Println(report); !report.Incomplete {
		Expect(s.contents(ctx)).To(Equal(before))
	}
	Expect(report.String()).NotTo(ContainSubstring(marker))
	return report
}

func (s shop) contents(ctx context.Context) (texts []string) {
	GinkgoHelper()
	var maps corev1.ConfigMapList
	var secrets corev1.SecretList
	here := client.InNamespace(s.parent.Namespace)
	Expect(errors.Join(env.Client.List(ctx, &maps, here), env.Client.List(ctx, &secrets, here))).To(Succeed())
	for _, obj := range maps.Items {
		owner := ptr.Deref(metav1.GetControllerOf(&obj), metav1.OwnerReference{})
		owned := slices.ContainsFunc(maps.Items, func(other corev1.ConfigMap) bool { return other.UID == owner.UID })
		delete(obj.Data, "secretVersion")
		texts = append(texts, fmt.Sprint(obj.Name, obj.Labels, obj.Annotations, obj.Finalizers, obj.Data, owned))
	}
	for _, obj := range secrets.Items {
		texts = append(texts, fmt.Sprint(obj.Name, obj.Labels, obj.Annotations, obj.Data))
	}
	return texts
}

// causes gives each problem as its reason and what was edited.
func causes(report envtest.Report) (texts []string) {
	for _, p := range report.Problems {
		text := string(p.Reason)
		if len(p.Edits) > 0 {
			text += " " + p.Edits[0].Object.Name
		}
		texts = append(texts, text)
	}
	return texts
}
