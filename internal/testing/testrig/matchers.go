package testrig

import (
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
)

// WakeOnly passes if the controller reconciled each of the objects, and no other.
func WakeOnly(controller string, objects ...client.Object) types.GomegaMatcher {
	want := map[client.ObjectKey]bool{}
	for _, obj := range objects {
		want[KeyOf(obj)] = true
	}
	return gomega.WithTransform(func(activity envtest.Activity) map[client.ObjectKey]bool {
		ran := map[client.ObjectKey]bool{}
		for _, run := range activity.Reconciles {
			if run.Controller == controller {
				ran[run.Key] = true
			}
		}
		return ran
	}, gomega.Equal(want))
}

// RunTimes passes if there were exactly so many reconciles.
func RunTimes(count int) types.GomegaMatcher {
	return gomega.HaveField("Reconciles", gomega.HaveLen(count))
}
