package main

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = It("ships a sample that the API server accepts", func(ctx SpecContext) {
	c := client.WithFieldValidation(client.NewDryRunClient(env.Client), metav1.FieldValidationStrict)
	for _, obj := range manifests("config/sample.yaml") {
		obj.SetNamespace(metav1.NamespaceDefault) // ignored for a cluster-scoped kind
		Expect(client.IgnoreAlreadyExists(c.Create(ctx, obj))).To(Succeed())
	}
})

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
