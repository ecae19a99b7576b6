package testrig

import (
	"context"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
)

// LateKind returns a namespaced kind that no other spec has, and its CRD, which is not installed. It allows any field.
func LateKind() (schema.GroupVersionKind, *apiextensionsv1.CustomResourceDefinition) {
	kind := schema.GroupVersionKind{Group: Namespace + ".example", Version: "v1", Kind: "Thing"}
	anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)}
	return kind, &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "things." + kind.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: "things"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: kind.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything},
			}},
		},
	}
}

// Install installs a CRD, and waits until its kind is served.
func Install(crd *apiextensionsv1.CustomResourceDefinition) Act {
	return func(context.Context) error {
		_, err := upstream.InstallCRDs(Env.Config, upstream.CRDInstallOptions{
			CRDs: []*apiextensionsv1.CustomResourceDefinition{crd.DeepCopy()},
		})
		return err
	}
}

// Unstructured returns an object of the kind in the spec's namespace.
func Unstructured(kind schema.GroupVersionKind, name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	u.SetNamespace(Namespace)
	u.SetName(name)
	return u
}
