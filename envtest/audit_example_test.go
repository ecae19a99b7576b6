package envtest_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
)

func ExampleMissNothing() {
	report := envtest.Report{Tried: 9, Missed: []envtest.Finding{{
		Controller: "app",
		Kind:       corev1.SchemeGroupVersion.WithKind("Secret"),
		Object:     client.ObjectKey{Namespace: "shop", Name: "login"},
		Path:       "data[token]",
	}}}
	// What Expect(op.Audit(ctx, secret)).To(envtest.MissNothing()) would report:
	fmt.Println(envtest.MissNothing().FailureMessage(report))
	// Output:
	// Expected the audit to find no missing watch. Edits tried: 9, refused: 0. Misses: 1.
	// Missed:
	//     controller "app" slept through data[token] of Secret shop/login, and had work to do:
	//         watch Secret (For, Owns or WatchesReferenced) with a rule at least as wide as PathChanged("data[token]"),
	//         or, if it does, check that the watch's filters pass this and its handler finds this object
}
