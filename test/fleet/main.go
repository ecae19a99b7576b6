// Fleet counts what it costs many controllers to share one object, with and without quietwatch. It starts its own
// kube-apiserver and etcd, and touches no other cluster.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/test/fleet/api/v1"
)

//go:embed config/crd/fleet.quietwatch.dev_fleets.yaml
var crdManifest []byte

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))

	load := workload{controllers: 29, flips: 58, heartbeatsPerFlip: 2}
	fmt.Printf("%s\n\n", load)
	tallies, err := compare(ctrl.SetupSignalHandler(), load, ways, func(text string) { fmt.Fprint(os.Stderr, text) })
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nfleet:", err)
		os.Exit(1)
	}
	fmt.Printf("\n%s", table(tallies))
}

// compare runs the same workload in each way, on one API server.
func compare(ctx context.Context, load workload, ways []way, progress func(string)) (tallies []tally, err error) {
	scheme, crd := runtime.NewScheme(), &apiextensionsv1.CustomResourceDefinition{}
	err = errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme), yaml.Unmarshal(crdManifest, crd))
	if err != nil {
		return nil, err
	}

	progress("Starting kube-apiserver and etcd (the first run fetches them)\n")
	env, err := envtest.Start(ctx, envtest.Options{
		Scheme: scheme,
		CRDs:   []*apiextensionsv1.CustomResourceDefinition{crd},
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()

	for _, way := range ways {
		progress(fmt.Sprintf("%-*s", nameWidth, way.name))
		counted, err := load.run(ctx, env, way, func() { progress(".") })
		if err != nil {
			return nil, fmt.Errorf("%s: %w", way.name, err)
		}
		progress("\n")
		tallies = append(tallies, counted)
	}
	return tallies, nil
}
