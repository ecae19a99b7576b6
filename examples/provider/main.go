// Provider is an operator that runs a Deployment for each Revision and reports its health.
package main

import (
	"flag"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/provider/api/v1"
	"github.com/quietwatch/quietwatch/pacing"
)

var metricsAddress = flag.String("metrics-bind-address", "0", "where to serve metrics; 0 for nowhere")

func main() {
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "provider:", err)
		os.Exit(1)
	}
}

func run() error {
	certDir := flag.String("webhook-cert-dir", "", "serve the webhook, with tls.crt and tls.key from this `folder`")
	overrides, err := parseOptions(flag.CommandLine, os.Args[1:]) // controller-runtime declares -kubeconfig there
	if err != nil {
		return err
	}
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster (set KUBECONFIG or -kubeconfig): %w", err)
	}
	opts := managerOptions()
	opts.Metrics.BindAddress = *metricsAddress
	opts.WebhookServer = webhook.NewServer(webhook.Options{CertDir: *certDir})
	mgr, err := ctrl.NewManager(cfg, opts)
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	if err := setUp(mgr, overrides); err != nil {
		return err
	}
	if *certDir != "" {
		if err := setUpWebhook(mgr); err != nil {
			return err
		}
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}

// parseOptions reads the environment first, so that a flag wins over the same entry there.
func parseOptions(flags *flag.FlagSet, args []string) (*pacing.Overrides, error) {
	overrides := &pacing.Overrides{}
	flags.Var(overrides, "controller-option", "`controller.setting=value`; repeatable, adds to CONTROLLER_OPTIONS")
	if err := overrides.Set(os.Getenv("CONTROLLER_OPTIONS")); err != nil {
		return nil, fmt.Errorf("reading CONTROLLER_OPTIONS: %w", err)
	}
	return overrides, flags.Parse(args)
}

func managerOptions() ctrl.Options {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1.AddToScheme(scheme))
	return builder.Instrument(ctrl.Options{Scheme: scheme})
}
