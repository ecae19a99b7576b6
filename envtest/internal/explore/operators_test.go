package explore_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

const finalizer = "example.com/clean-up"

// turn is one reconcile of the Widget shop/main. Each logic below has a bug, unless it is told to be correct.
type turn struct {
	client.Client
	ctx     context.Context
	live    client.Reader
	w       *testapi.Widget
	cloud   map[string]string
	correct bool
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

func widget() *testapi.Widget { return &testapi.Widget{ObjectMeta: named("main")} }

func (t turn) has(obj client.Object) bool {
	return t.Get(t.ctx, client.ObjectKeyFromObject(obj), obj) == nil
}

func (t turn) ensure(obj client.Object, change func()) (changed bool, _ error) {
	result, err := ctrl.CreateOrUpdate(t.ctx, t, obj, func() error {
		change()
		return ctrl.SetControllerReference(t.w, obj, t.Scheme())
	})
	return result != controllerutil.OperationResultNone, err
}

func (t turn) own(obj client.Object) error {
	_, err := t.ensure(obj, func() {})
	return err
}

func scenarioOf(logic func(turn) error, correct bool, steps ...envtest.Step) func() envtest.Scenario {
	return func() envtest.Scenario {
		cloud := map[string]string{}
		return envtest.Scenario{
			Options: func() ctrl.Options { return ctrl.Options{Scheme: testapi.Scheme()} },
			SetUp: func(mgr ctrl.Manager) error {
				return ctrl.NewControllerManagedBy(mgr).For(widget()).Owns(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
					Complete(reconcile.AsReconciler(mgr.GetClient(), reconciler(func(ctx context.Context, w *testapi.Widget) error {
						return logic(turn{mgr.GetClient(), ctx, mgr.GetAPIReader(), w, cloud, correct})
					})))
			},
			Steps:   steps,
			Outside: func() map[string]string { return cloud },
		}
	}
}

type reconciler func(context.Context, *testapi.Widget) error

func (r reconciler) Reconcile(ctx context.Context, w *testapi.Widget) (ctrl.Result, error) {
	return ctrl.Result{}, r(ctx, w)
}

var (
	create = envtest.Step{Name: "create", Do: func(ctx context.Context, c client.Client) error {
		w := widget()
		w.Spec.Value = secretText
		return cmp.Or(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}), c.Create(ctx, w))
	}}
	change = envtest.Step{Name: "change", Do: func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, widget(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"value":"other"}}`)))
	}}
	remove = envtest.Step{Name: "delete", Do: func(ctx context.Context, c client.Client) error {
		return c.Delete(ctx, widget())
	}}
)

func oneCheckForTwoCreates(t turn) error {
	if first := (&corev1.ConfigMap{ObjectMeta: named("first")}); !t.has(first) || t.correct {
		if err := t.own(first); err != nil {
			return err
		}
		return t.own(&corev1.ConfigMap{ObjectMeta: named("second")})
	}
	return nil
}

func statusOnlyAfterAChange(t turn) error {
	config := &corev1.ConfigMap{ObjectMeta: named("config")}
	changed, err := t.ensure(config, func() { config.Data = map[string]string{"value": t.w.Spec.Value} })
	if err != nil || !changed && !t.correct {
		return err
	}
	t.w.Status.Phase = t.w.Spec.Value
	return t.Status().Update(t.ctx, t.w)
}

func swallowedError(t turn) error {
	binding := &rbacv1.RoleBinding{ObjectMeta: named("admin"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "admin"}}
	if t.w.DeletionTimestamp != nil {
		if err := client.IgnoreNotFound(t.Delete(t.ctx, binding)); err != nil && t.correct {
			return err
		}
		controllerutil.RemoveFinalizer(t.w, finalizer)
		return t.Update(t.ctx, t.w)
	}
	if controllerutil.AddFinalizer(t.w, finalizer) {
		return t.Update(t.ctx, t.w)
	}
	return client.IgnoreAlreadyExists(t.Create(t.ctx, binding))
}

// labelGoesFirst lets the namespace join while the Widget has its first value. The namespace was there before.
func labelGoesFirst(t turn) error {
	namespace, access := &corev1.Namespace{}, &corev1.ConfigMap{}
	namespace.Name, access.Namespace, access.Name = "default", "default", "access"
	if err := t.live.Get(t.ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil {
		return err
	}
	if t.w.Spec.Value == secretText {
		namespace.Labels["example.com/tenant"] = "main"
		if err := t.Update(t.ctx, namespace); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(t.Create(t.ctx, access))
	}
	if namespace.Labels["example.com/tenant"] == "" {
		return nil
	}
	delete(namespace.Labels, "example.com/tenant")
	first := func() error { return t.Update(t.ctx, namespace) }
	second := func() error { return client.IgnoreNotFound(t.Delete(t.ctx, access)) }
	if t.correct {
		first, second = second, first
	}
	if err := first(); err != nil {
		return err
	}
	return second()
}

func generatedChild(t turn) error {
	var reader client.Reader = t
	if t.correct {
		reader = t.live
	}
	var children corev1.ConfigMapList
	if err := reader.List(t.ctx, &children, client.InNamespace("shop")); err != nil {
		return err
	}
	if len(children.Items) == 0 {
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", GenerateName: "worker-"}}
		if err := cmp.Or(ctrl.SetControllerReference(t.w, child, t.Scheme()), t.Create(t.ctx, child)); err != nil {
			return err
		}
	}
	t.w.Status.Phase = "Running"
	return t.Status().Update(t.ctx, t.w)
}

func passwordMadeTwice(t turn) error {
	password := rand.Text()
	for _, name := range []string{"server", "client"} {
		secret := &corev1.Secret{ObjectMeta: named(name)}
		if !t.has(secret) {
			secret.Data = map[string][]byte{"password": []byte(password)}
			if err := cmp.Or(ctrl.SetControllerReference(t.w, secret, t.Scheme()), t.Create(t.ctx, secret)); err != nil {
				return err
			}
		} else if t.correct {
			password = string(secret.Data["password"])
		}
	}
	return nil
}

func idStoredLate(t turn) error {
	if t.w.Status.Phase != "" {
		return nil
	}
	if t.w.Status.Phase = rand.Text(); t.correct {
		t.w.Status.Phase = string(t.w.UID)
	}
	t.cloud[t.w.Status.Phase] = "bucket"
	return t.Status().Update(t.ctx, t.w)
}

// database is correct, and has all that differs between two runs.
func database(t turn) error {
	login, service := &corev1.Secret{ObjectMeta: named("login")}, &corev1.Service{ObjectMeta: named("db")}
	_, err := t.ensure(login, func() {
		if login.Data == nil {
			login.Data = map[string][]byte{"password": []byte(rand.Text()), "at": fmt.Append(nil, time.Now().Unix())}
		}
	})
	if err == nil {
		_, err = t.ensure(service, func() {
			if service.Spec.Type = corev1.ServiceTypeNodePort; service.Spec.Ports == nil {
				service.Spec.Ports = []corev1.ServicePort{{Port: 80}}
			}
		})
	}
	web, labels := &appsv1.Deployment{ObjectMeta: named("db")}, map[string]string{"app": "db"}
	if err == nil {
		_, err = t.ensure(web, func() {
			if web.Spec.Selector == nil {
				web.Spec.Selector, web.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
				web.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "v1"}}
			}
			if have := web.Spec.Template.Annotations; have["value"] != t.w.Spec.Value {
				web.Spec.Template.Annotations = map[string]string{
					"value": t.w.Spec.Value, "at": time.Now().Format(time.RFC3339Nano), "ip": service.Spec.ClusterIP,
					"login": string(login.UID) + "/" + login.ResourceVersion, "password": string(login.Data["password"]),
				}
			}
		})
	}
	if err != nil {
		return err
	}
	return generatedChild(t)
}
