package envtest_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest"
)

var _ = Describe("Garbage collection", Label("controller-manager"), func() {
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "parents.collection.test"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "collection.test",
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Parent", Plural: "parents"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"},
				},
			}},
		},
	}
	childOf := func(ctx context.Context, in *envtest.Environment, owner client.Object) client.Object {
		GinkgoHelper()
		Expect(in.Client.Create(ctx, owner)).To(Succeed())
		child := secret("of-" + owner.GetName())
		Expect(controllerutil.SetControllerReference(owner, child, in.Client.Scheme())).To(Succeed())
		Expect(in.Client.Create(ctx, child)).To(Succeed())
		return child
	}
	get := func(ctx context.Context, in *envtest.Environment, obj client.Object) func() error {
		return func() error { return in.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj) }
	}
	beGone := MatchError(apierrors.IsNotFound, "IsNotFound")

	It("deletes children and namespaces, only with the option", func(ctx SpecContext) {
		// The suite's environment lacks the option. It goes first, so it has had longer when the other is done.
		space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
		uncollected := childOf(ctx, env, configMap("owner"))
		Expect(env.Client.Delete(ctx, configMap("owner"))).To(Succeed())
		Expect(env.Client.Delete(ctx, space)).To(Succeed())

		var plane *upstream.Environment
		own := must(envtest.Start(ctx, envtest.Options{
			GarbageCollection: true,
			CRDs:              []*apiextensionsv1.CustomResourceDefinition{crd},
			Configure: func(given *upstream.Environment) {
				plane = given
				plane.ControlPlane.APIServer.CertDir = GinkgoT().TempDir()
			},
		}))
		DeferCleanup(own.Stop)
		Expect(own.Client.Create(ctx, space.DeepCopy())).To(Succeed())

		custom := &unstructured.Unstructured{}
		custom.SetKind("Parent")
		custom.SetAPIVersion("collection.test/v1")
		custom.SetNamespace(namespace)
		custom.SetName("custom")
		kept := childOf(ctx, own, configMap("kept"))
		for _, owner := range []client.Object{custom, configMap("owner")} {
			child := childOf(ctx, own, owner)
			Expect(own.Client.Delete(ctx, owner)).To(Succeed())
			// Well short of the 30 seconds after which it would find a CRD that it had missed.
			Eventually(get(ctx, own, child), patience/3).Should(beGone)
		}
		Expect(get(ctx, own, kept)()).To(Succeed())

		By("outlasting a restart of the API server")
		Expect(plane.ControlPlane.APIServer.Stop()).To(Succeed())
		Expect(plane.ControlPlane.APIServer.Start()).To(Succeed())
		Expect(own.Client.Delete(ctx, space)).To(Succeed())
		Eventually(get(ctx, own, space), 2*patience, "100ms").Should(beGone)
		Expect(get(ctx, own, kept)()).To(beGone)

		Expect(get(ctx, env, uncollected)()).To(Succeed())
		Expect(get(ctx, env, space)()).To(Succeed())
		Expect(space.Status.Phase).To(Equal(corev1.NamespaceTerminating))
	})
})
