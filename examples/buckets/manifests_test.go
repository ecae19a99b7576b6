package main

import (
	"context"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = It("ships a sample that the API server accepts", func(ctx SpecContext) {
	c := client.WithFieldValidation(client.NewDryRunClient(env.Client), metav1.FieldValidationStrict)
	for _, obj := range manifests("config/sample.yaml") {
		obj.SetNamespace(metav1.NamespaceDefault) // ignored for a cluster-scoped kind
		Expect(client.IgnoreAlreadyExists(c.Create(ctx, obj))).To(Succeed())
	}
})

// withGeneratedRoles returns a config that may do only what the RBAC markers allow, so a missing verb fails a test.
func withGeneratedRoles(ctx context.Context) *rest.Config {
	const user = "operator"
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	for _, role := range manifests("config/rbac/role.yaml") {
		name := metav1.ObjectMeta{Namespace: role.GetNamespace(), Name: role.GetName()}
		ref := rbacv1.RoleRef{Kind: role.GetKind(), Name: role.GetName()}
		var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: ref, Subjects: subjects}
		if role.GetKind() == "Role" {
			binding = &rbacv1.RoleBinding{ObjectMeta: name, RoleRef: ref, Subjects: subjects}
		}
		Expect(env.Client.Create(ctx, role)).To(Succeed())
		Expect(env.Client.Create(ctx, binding)).To(Succeed())
	}

	cfg := rest.CopyConfig(env.Config)
	cfg.Impersonate.UserName = user
	return cfg
}

func manifests(path string) (objects []*unstructured.Unstructured) {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	for document := range strings.SplitSeq(strings.TrimPrefix(string(text), "---\n"), "\n---\n") {
		obj := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(document), obj)).To(Succeed())
		objects = append(objects, obj)
	}
	return objects
}
