package predicates_test

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/quietwatch/quietwatch/internal/object"
	. "github.com/quietwatch/quietwatch/predicates"
)

// selfEncoded has no Go field whose JSON name is status.
type selfEncoded struct {
	metav1.PartialObjectMetadata
	Phase, Size string
}

func (s *selfEncoded) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]map[string]string{"status": {"phase": s.Phase}, "spec": {"size": s.Size}})
}

func TestAKindThatEncodesItselfIsJudgedByItsJSON(t *testing.T) {
	before := &selfEncoded{Phase: "up", Size: "1"}
	for name, c := range map[string]struct {
		after           client.Object
		status, desired bool
	}{
		"status":         {&selfEncoded{Phase: "down", Size: "1"}, true, false},
		"spec":           {&selfEncoded{Phase: "up", Size: "2"}, false, true},
		"status emptied": {&selfEncoded{Size: "1"}, true, true},
	} {
		e := event.UpdateEvent{ObjectOld: before, ObjectNew: c.after}
		if status, desired := StatusChanged().Update(e), DesiredStateChanged().Update(e); status != c.status ||
			desired != c.desired {
			t.Errorf("%s: StatusChanged is %v, and DesiredStateChanged %v", name, status, desired)
		}
	}
}

func TestOnlyKnownBuiltInKindsHaveAGenerationToTrust(t *testing.T) {
	for kind, trusted := range map[string]bool{
		"ControllerRevision.apps": false, "ServiceCIDR.networking.k8s.io": false, "ResourceClaim.resource.k8s.io": false,
		"APIService.apiregistration.k8s.io": false, "NotInventedYet.batch": false,
		"Deployment.apps": true, "Ingress.networking.k8s.io": true, "HTTPRoute.gateway.networking.k8s.io": true,
	} {
		before := object.Metadata(schema.ParseGroupKind(kind).WithVersion("v1"))
		before.SetGeneration(3)
		after := before.DeepCopyObject().(client.Object)
		after.SetResourceVersion("2")
		if GenerationChanged().Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}) == trusted {
			t.Errorf("%s: trusted should be %v", kind, trusted)
		}
	}
}
