package envtest_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
)

func ExampleMissNothing() {
	web := client.ObjectKey{Namespace: "shop", Name: "web"}
	edits := []envtest.Finding{{
		Controller: "app",
		Kind:       corev1.SchemeGroupVersion.WithKind("Secret"),
		Object:     client.ObjectKey{Namespace: "shop", Name: "login"},
		Path:       "data[token]",
	}}
	report := envtest.Report{Tried: 9, Problems: []envtest.Problem{{
		Reason: envtest.ReasonMissed, Controller: "app", Key: web, Edits: edits,
		Changes: []envtest.Change{{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Object: web, Path: "data[hash]"}},
	}}}
	// What Expect(op.Audit(ctx, secret)).To(envtest.MissNothing()) would report:
	fmt.Println(envtest.MissNothing().FailureMessage(report))
	// Output:
	// Expected the audit to find no problem. Edits tried: 9, refused: 0. Problems: 1.
	// 1. Missed: controller "app" did not reconcile shop/web after edits of Secret shop/login (data[token]).
	//    A forced reconcile then changed ConfigMap shop/web (data[hash]).
	//    No edit of it wakes the request. Check the filter and the handler of its watch, or add one:
	//    Watches(&Secret{}, handler.EnqueueRequestsFromMapFunc(...))
}
