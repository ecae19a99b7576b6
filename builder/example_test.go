package builder_test

import (
	"fmt"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/predicates"
)

// offlineManager is enough to describe a controller: it is never started.
func offlineManager() ctrl.Manager {
	mgr, err := ctrl.NewManager(&rest.Config{Host: "offline.invalid"}, builder.Instrument(ctrl.Options{
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
			return testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), nil
		},
	}))
	if err != nil {
		panic(err)
	}
	return mgr
}

func ExampleBuilder_Describe() {
	b := builder.ControllerManagedBy(offlineManager()).
		Named("restarter").
		For(&appsv1.Deployment{},
			builder.Where(predicates.InNamespace("shop")),
			builder.When(predicates.GenerationChanged())).
		Owns(&corev1.ConfigMap{}).
		WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.template.spec.imagePullSecrets"))
	fmt.Println(b.Describe())
	// Output:
	// controller "restarter"
	//   For Deployment: where InNamespace("shop"), when GenerationChanged(), or when a reference changes
	//   Owns ConfigMap: every event, postponing repeats of noise
	//   WatchesReferenced Secret ByPath("spec.template.spec.imagePullSecrets"): every event, postponing repeats of noise
}
