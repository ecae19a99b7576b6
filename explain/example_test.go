package explain_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/explain"
)

func ExampleCauses() {
	reconcile := func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
		for _, cause := range explain.Causes(ctx) {
			ctrl.LoggerFrom(ctx).Info("Woken", "event", cause.Event, "by", cause.Object, "at", cause.Paths)
		}
		return ctrl.Result{}, nil
	}
	_ = reconcile // Give it to the builder's Complete.
}

func ExampleHandler() {
	mgr, err := ctrl.NewManager(&rest.Config{Host: "offline.invalid"}, builder.Instrument(ctrl.Options{}))
	if err != nil {
		panic(err)
	}
	page, err := explain.Handler(mgr)
	if err != nil {
		panic(err)
	}
	if err := mgr.AddMetricsServerExtraHandler("/quietwatch", page); err != nil {
		panic(err)
	}

	reply := httptest.NewRecorder()
	page.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/quietwatch?format=json", nil))
	fmt.Print(reply.Body)
	// Output: {"controllers":[]}
}
