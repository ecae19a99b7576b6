// Buckets is an operator that gives each Bucket exactly one bucket in a cloud.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
)

func main() {
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "buckets:", err)
		os.Exit(1)
	}
}

func run() error {
	var s settings
	opts := managerOptions()
	flag.StringVar(&s.cloudURL, "cloud", "http://127.0.0.1:8090", "the cloud's URL")
	flag.StringVar(&s.mode, "mode", "finder", "how to resolve an unknown outcome: finder, deterministic or neither")
	flag.DurationVar(&s.lag, "visibility-lag", 30*time.Second, "how long a new bucket may be out of sight")
	flag.StringVar(&opts.Metrics.BindAddress, "metrics-bind-address", "0", "where to serve metrics; 0 for nowhere")
	namespace := flag.String("namespace", cache.AllNamespaces, "the one namespace to watch; the default is all")
	flag.Parse() // controller-runtime declares -kubeconfig
	opts.Cache.DefaultNamespaces = map[string]cache.Config{*namespace: {}}

	cfg, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster (set KUBECONFIG or -kubeconfig): %w", err)
	}
	mgr, err := ctrl.NewManager(cfg, opts)
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	ctx := ctrl.SetupSignalHandler()
	if err := setUp(ctx, mgr, s); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func managerOptions() ctrl.Options {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1.AddToScheme(scheme))
	return builder.Instrument(ctrl.Options{Scheme: scheme})
}
