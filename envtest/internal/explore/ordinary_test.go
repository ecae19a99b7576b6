package explore_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

func inDefault(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name}
}

// given makes an object before the exploration, as a BeforeEach does.
func given(t *testing.T, obj client.Object) {
	NewWithT(t).Expect(env.Client.Create(t.Context(), obj)).To(Succeed())
	t.Cleanup(func() {
		ctx := context.Background()
		_ = env.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
		_ = env.Client.Delete(ctx, obj)
	})
}

func only(fault string) envtest.ExploreOptions { return envtest.ExploreOptions{Only: fault} }

func TestOrdinaryDeleteAllOfIsNoFalseAlarm(t *testing.T) {
	replaces := func(t turn) error {
		err := t.DeleteAllOf(t.ctx, &corev1.ConfigMap{}, client.InNamespace("shop"),
			client.MatchingLabels{"version": map[string]string{secretText: "other", "other": secretText}[t.w.Spec.Value]})
		for _, name := range []string{"a", "b"} {
			if err == nil {
				child := &corev1.ConfigMap{ObjectMeta: named(name)}
				child.Labels = map[string]string{"version": t.w.Spec.Value}
				err = cmp.Or(ctrl.SetControllerReference(t.w, child, t.Scheme()),
					client.IgnoreAlreadyExists(t.Create(t.ctx, child)))
			}
		}
		return err
	}
	NewWithT(t).Expect(explore(t.Context(), t, only("change/crash/delete ConfigMap shop/a"),
		scenarioOf(replaces, true, create, change))).To(envtest.Recover())
}

func TestOrdinaryOwnerThatComesBackKeepsItsDependents(t *testing.T) {
	g := NewWithT(t)
	w, child := &testapi.Widget{ObjectMeta: inDefault("old")}, &corev1.ConfigMap{ObjectMeta: inDefault("child")}
	given(t, w)
	g.Expect(ctrl.SetControllerReference(w, child, testapi.Scheme())).To(Succeed())
	given(t, child)
	logic := func(t turn) error {
		if t.w.DeletionTimestamp != nil {
			controllerutil.RemoveFinalizer(t.w, finalizer)
		} else {
			controllerutil.AddFinalizer(t.w, finalizer)
		}
		return client.IgnoreNotFound(t.Update(t.ctx, t.w))
	}
	g.Expect(explore(t.Context(), t, only("delete/fail/update Widget default/old"), scenarioOf(logic, true,
		envtest.Step{Name: "delete", Do: func(ctx context.Context, c client.Client) error {
			return c.Delete(ctx, &testapi.Widget{ObjectMeta: inDefault("old")})
		}}))).To(envtest.Recover())
	g.Expect(env.Client.Get(t.Context(), client.ObjectKeyFromObject(w), w)).To(Succeed())
	g.Expect(env.Client.Get(t.Context(), client.ObjectKeyFromObject(child), child)).To(Succeed())
	g.Expect(child.OwnerReferences[0].UID).To(Equal(w.UID))
}

func TestOrdinaryWritesAtTheStartAreBrokenToo(t *testing.T) {
	given(t, &testapi.Widget{ObjectMeta: inDefault("old")})
	logic := func(t turn) error {
		if first := (&corev1.ConfigMap{ObjectMeta: inDefault("first")}); !t.has(first) { // The bug.
			if err := t.own(first); err != nil {
				return err
			}
			if err := t.own(&corev1.ConfigMap{ObjectMeta: inDefault("second")}); err != nil {
				return err
			}
		}
		t.w.Status.Phase = t.w.Spec.Value
		return t.Status().Update(t.ctx, t.w)
	}
	NewWithT(t).Expect(explore(t.Context(), t, envtest.ExploreOptions{}, scenarioOf(logic, false,
		envtest.Step{Name: "change", Do: func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, &testapi.Widget{ObjectMeta: inDefault("old")},
				client.RawPatch(types.MergePatchType, []byte(`{"spec":{"value":"other"}}`)))
		}}))).NotTo(envtest.Recover())
}

// afterConfig has the bug that it calls then only in the reconcile which has changed the ConfigMap.
func afterConfig(then func(turn) error) func(turn) error {
	return func(t turn) error {
		config := &corev1.ConfigMap{ObjectMeta: named("config")}
		changed, err := t.ensure(config, func() { config.Data = map[string]string{"value": t.w.Spec.Value} })
		if err != nil || !changed {
			return err
		}
		return then(t)
	}
}

func TestOrdinaryStaleArgumentBesideARandomOne(t *testing.T) {
	for name, id := range map[string]func() string{"control": func() string { return "fixed" }, "random": rand.Text} {
		t.Run(name, func(t *testing.T) {
			logic := afterConfig(func(t turn) error {
				web, labels := &appsv1.Deployment{ObjectMeta: named("web")}, map[string]string{"app": "web"}
				_, err := t.ensure(web, func() {
					if web.Spec.Selector == nil {
						web.Spec.Selector, web.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
						web.Spec.Template.Spec.Containers = []corev1.Container{
							{Name: "main", Image: "v1", Args: []string{"--cluster-id=" + id(), ""}},
						}
					}
					web.Spec.Template.Spec.Containers[0].Args[1] = "--mode=" + t.w.Spec.Value
				})
				return err
			})
			NewWithT(t).Expect(explore(t.Context(), t, only("change/crash/update ConfigMap shop/config"),
				scenarioOf(logic, false, create, change))).NotTo(envtest.Recover())
		})
	}
}

func TestOrdinaryPolicyThatStaysOpen(t *testing.T) {
	logic := afterConfig(func(t turn) error {
		policy := &networkingv1.NetworkPolicy{ObjectMeta: named("web")}
		_, err := t.ensure(policy, func() {
			if policy.Spec.Ingress = nil; t.w.Spec.Value == secretText { // It allows all at first, and then nothing.
				policy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{}}
			}
		})
		return err
	})
	NewWithT(t).Expect(explore(t.Context(), t, only("change/crash/update ConfigMap shop/config"),
		scenarioOf(logic, false, create, change))).NotTo(envtest.Recover())
}

func claim(at metav1.ObjectMeta) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: at}
	c.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	c.Spec.StorageClassName = ptr.To("grows")
	c.Spec.Resources.Requests = corev1.ResourceList{"storage": resource.MustParse("1Gi")}
	return c
}

func TestOrdinaryClaimThatGrows(t *testing.T) {
	g, data := NewWithT(t), claim(inDefault("data"))
	given(t, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "grows"}, Provisioner: "example.com/disk", AllowVolumeExpansion: ptr.To(true),
	})
	given(t, data)
	data.Status.Phase, data.Status.Capacity = corev1.ClaimBound, data.Spec.Resources.Requests
	g.Expect(env.Client.Status().Update(t.Context(), data)).To(Succeed())
	logic := func(t turn) error { // It resizes as a CSI driver's controller would.
		c := claim(inDefault("data"))
		return cmp.Or(
			t.Patch(t.ctx, c, client.RawPatch(types.MergePatchType,
				[]byte(`{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}`))),
			t.Status().Patch(t.ctx, c, client.RawPatch(types.MergePatchType,
				[]byte(`{"status":{"capacity":{"storage":"2Gi"}}}`))))
	}
	found, err := explore(t.Context(), t, only("create/fail/patch PersistentVolumeClaim default/data"),
		scenarioOf(logic, true, create))
	g.Expect(env.Client.Get(t.Context(), client.ObjectKeyFromObject(data), data)).To(Succeed())
	t.Log("size afterwards:", data.Spec.Resources.Requests.Storage())
	g.Expect(found, err).To(envtest.Recover())
}

func TestOrdinaryFieldThatIsSetOnce(t *testing.T) {
	g, login := NewWithT(t), &corev1.Secret{ObjectMeta: inDefault("login")}
	given(t, login)
	logic := func(t turn) error {
		return t.Patch(t.ctx, &corev1.Secret{ObjectMeta: inDefault("login")},
			client.RawPatch(types.MergePatchType, []byte(`{"immutable":true}`)))
	}
	found, err := explore(t.Context(), t, only("create/fail/patch Secret default/login"), scenarioOf(logic, true, create))
	g.Expect(env.Client.Get(t.Context(), client.ObjectKeyFromObject(login), login)).To(Succeed())
	t.Log("immutable afterwards:", ptr.Deref(login.Immutable, false))
	g.Expect(found, err).To(envtest.Recover())
}

// Run it and the tests after it alone: each leaves something behind when it fails.
func TestOrdinaryTenantNamespaceWithAClaim(t *testing.T) {
	logic := func(t turn) error {
		return cmp.Or(
			client.IgnoreAlreadyExists(t.Create(t.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "tenant"}})),
			client.IgnoreAlreadyExists(t.Create(t.ctx, claim(metav1.ObjectMeta{Namespace: "tenant", Name: "data"}))))
	}
	NewWithT(t).Expect(explore(t.Context(), t, only("create/crash/create Namespace tenant"),
		scenarioOf(logic, true, create))).To(envtest.Recover())
}

func TestOrdinaryFinalizerInANewNamespace(t *testing.T) {
	NewWithT(t).Expect(explore(t.Context(), t, only("create/fail/update Widget shop/main"),
		scenarioOf(swallowedError, true, create))).To(envtest.Recover())
}

func TestOrdinaryNamespaceThatWasThereIsDeleted(t *testing.T) {
	g, at := NewWithT(t), metav1.ObjectMeta{Namespace: "preview", Name: "settings"}
	given(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "preview"}})
	given(t, &corev1.ConfigMap{ObjectMeta: at})
	logic := func(t turn) error {
		return cmp.Or(client.IgnoreNotFound(t.Delete(t.ctx, &corev1.ConfigMap{ObjectMeta: at})),
			client.IgnoreNotFound(t.Delete(t.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "preview"}})))
	}
	found, err := env.Explore(t.Context(), only("create/fail/delete Namespace preview"), scenarioOf(logic, true, create))
	g.Expect(found, err).To(envtest.Recover())
}
