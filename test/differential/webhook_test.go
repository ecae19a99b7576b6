package differential_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	admissionapi "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quietwatch/quietwatch/envtest"
)

// stampKey is the annotation that the webhook sets, and the label of the namespaces in which it does.
const stampKey = "stamp"

// stamps has the webhook's answer for each ConfigMap that has one, by client.ObjectKey.
var stamps sync.Map

func stampOf(key client.ObjectKey) string {
	stored, _ := stamps.Load(key)
	stamp, _ := stored.(string)
	return stamp
}

func stamp(_ context.Context, request admission.Request) admission.Response {
	allowed := admission.Allowed("")
	if value := stampOf(client.ObjectKey{Namespace: request.Namespace, Name: request.Name}); value != "" {
		allowed.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/metadata/annotations","value":{%q:%q}}]`, stampKey, value)
		allowed.PatchType = ptr.To(admissionapi.PatchTypeJSONPatch)
	}
	return allowed
}

// installWebhook returns once the API server calls it.
func installWebhook(t *testing.T, env *envtest.Environment) {
	g, ctx := NewWithT(t), t.Context()
	handler, err := admission.StandaloneWebhook(
		&admission.Webhook{Handler: admission.HandlerFunc(stamp)}, admission.StandaloneOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	labels := map[string]string{stampKey: "yes"}
	g.Expect(env.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: labels}})).
		To(Succeed())
	g.Expect(env.Client.Create(ctx, &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "stamp"},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "stamp.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects: ptr.To(admissionv1.SideEffectClassNone), NamespaceSelector: &metav1.LabelSelector{MatchLabels: labels},
			ClientConfig: admissionv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule: admissionv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"},
				},
			}},
		}},
	})).To(Succeed())
	stamps.Store(client.ObjectKey{Namespace: "probe", Name: "probe"}, "yes")
	g.Eventually(func() (map[string]string, error) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "probe", Name: "probe"}}
		err := env.Client.Create(ctx, probe, client.DryRunAll)
		return probe.Annotations, err
	}, patience).Should(HaveKey(stampKey))
}

// changeStamp changes the webhook's answer for a child, and then asks for one more worker. A write of the child that
// was skipped must be sent before that worker is created.
func (w *world) changeStamp(name, value string) {
	w.Expect(w.settle()).To(Succeed())
	w.patch(w.widget(name), `{"metadata":{"labels":{"unread":%q}}}`, value) // Its reconcile leaves a proof.
	w.Expect(w.settle()).To(Succeed())
	stamps.Store(client.ObjectKeyFromObject(w.child(name)), value)
	w.addWorker(name)
	w.Expect(w.settle()).To(Succeed())
}
