package kinds

import (
	"encoding/json"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

func TestKinds(t *testing.T) { RunSuite(t, "kinds") }

// sample is a valid object, and a merge patch of its content.
type sample struct{ Object, Edit map[string]any }

// notListed are the kinds that the library does not trust to keep a generation, and why the analyzer is silent on them.
var notListed = map[string]string{
	"Pod": "newer servers keep one", "PodTemplate": "it keeps one", "ReplicationController": "it keeps one",
	"CSIDriver": "it keeps one", "ServiceCIDR": "its spec is immutable", "IPAddress": "its spec is immutable",
	"Namespace": "it has no content to edit", "Event": "it is a record", "ControllerRevision": "its data is immutable",
	"CertificateSigningRequest": "its spec is immutable", "VolumeAttachment": "its spec is immutable",
	"VolumeAttributesClass": "its content is immutable", "ResourceClaim": "its spec is immutable",
	"ResourceClaimTemplate": "its spec is immutable", "APIService": "its Go type is not in k8s.io/api",
	"HorizontalPodAutoscaler": "it keeps one from Kubernetes 1.37 on",
	"PriorityClass":           "its generation stays at one, and only its description and its default can be edited",
}

// listed returns the folder of each kind in the analyzer's list.
func listed() map[string]string {
	folders := map[string]string{}
	for line := range strings.Lines(string(Must(os.ReadFile("../../vet/kinds.txt")))) {
		if fields := strings.Fields(line); fields[0] != "#" {
			folders[fields[1]] = fields[0]
		}
	}
	return folders
}

// distrusted reports whether the library passes an update of the kind's metadata that leaves the generation at one.
func distrusted(kind schema.GroupVersionKind) bool {
	before := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Generation: 1, ResourceVersion: "1"}}
	before.SetGroupVersionKind(kind)
	after := before.DeepCopy()
	after.ResourceVersion, after.Labels = "2", map[string]string{"a": "b"}
	return predicates.GenerationChanged().Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
}

// isNew is true of a kind that came after the list was last checked. The analyzer is silent on it, which is safe.
func isNew(kind schema.GroupVersionKind) bool {
	const checkedUpTo = 34
	obj, _ := clientgoscheme.Scheme.New(kind)
	if dated, ok := obj.(interface{ APILifecycleIntroduced() (major, minor int) }); ok {
		_, minor := dated.APILifecycleIntroduced()
		return minor > checkedUpTo
	}
	return true // The client does not know it, or it is an alpha version.
}

var _ = It("allows for a kind that a newer server adds", func() {
	Expect(isNew(schema.GroupVersionKind{Group: "storage.k8s.io", Version: "v1", Kind: "Future"})).To(BeTrue())
	Expect(isNew(schema.GroupVersionKind{Group: "scheduling.k8s.io", Version: "v1alpha1", Kind: "Workload"})).To(BeTrue())
	Expect(isNew(schema.GroupVersionKind{Group: "storage.k8s.io", Version: "v1", Kind: "CSINode"})).To(BeFalse())
})

var _ = Describe("the analyzer's list", func() {
	It("has only kinds whose generation stays zero when their content is edited", func(ctx SpecContext) {
		var samples []sample
		Expect(yaml.Unmarshal(Must(os.ReadFile("testdata/samples.yaml")), &samples)).To(Succeed())
		tried := map[string]string{}
		for _, s := range samples {
			obj := &unstructured.Unstructured{Object: s.Object}
			obj.SetName("sample")
			obj.SetNamespace(Namespace)
			Expect(Env.Client.Create(ctx, obj)).To(Succeed())
			created := obj.DeepCopy()
			Expect(Env.Client.Patch(ctx, obj, client.RawPatch(client.Merge.Type(), Must(json.Marshal(s.Edit))))).To(Succeed())
			Expect(compare.Content.Differs(created, obj)).To(BeTrue(), obj.GetKind())
			Expect(obj.GetGeneration()).To(BeZero(), obj.GetKind())
			Expect(distrusted(obj.GroupVersionKind())).To(BeTrue(), obj.GetKind())
			typed := reflect.TypeOf(Must(clientgoscheme.Scheme.New(obj.GroupVersionKind()))).Elem()
			tried[obj.GetKind()] = path.Base(path.Dir(typed.PkgPath()))
		}
		Expect(tried).To(Equal(listed()))
	})

	It("accounts for each served kind that the library does not trust", func() {
		var unaccounted []string
		for _, list := range Must(discovery.NewDiscoveryClientForConfigOrDie(Env.Config).ServerPreferredResources()) {
			for _, resource := range list.APIResources {
				kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
				if slices.Contains(resource.Verbs, "watch") && distrusted(kind) && listed()[kind.Kind] == "" &&
					notListed[kind.Kind] == "" && !isNew(kind) {
					unaccounted = append(unaccounted, kind.String())
				}
			}
		}
		Expect(unaccounted).To(BeEmpty())
	})
})
