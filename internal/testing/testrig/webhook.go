package testrig

import (
	"context"
	"encoding/pem"
	"net/http/httptest"

	"github.com/onsi/ginkgo/v2"
	admissionapi "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// MutateUpdates installs a webhook that applies a JSON patch to each update of a resource in the spec's namespace. The
// API server takes a moment to notice it.
func MutateUpdates(resource, patch string) Act {
	server := httptest.NewTLSServer(Must(admission.StandaloneWebhook(&admission.Webhook{
		Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
			allowed := admission.Allowed("")
			allowed.Patch, allowed.PatchType = []byte(patch), ptr.To(admissionapi.PatchTypeJSONPatch)
			return allowed
		}),
	}, admission.StandaloneOptions{})))
	ginkgo.DeferCleanup(server.Close)
	return Create(&admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: Namespace},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "mutate.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects: ptr.To(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: Namespace}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
			}},
		}},
	})
}
