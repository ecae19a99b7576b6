package envtest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/quietwatch/quietwatch/envtest/internal/process"
	"github.com/quietwatch/quietwatch/envtest/internal/process/binaries"
	"github.com/quietwatch/quietwatch/envtest/internal/roles"
)

// Options say what to start. The zero value gives a server with the built-in kinds.
type Options struct {
	// Scheme is for the Environment's Client. The default is client-go's.
	Scheme *runtime.Scheme
	// CRDPaths are files or folders of CRDs to install. One that is missing is an error.
	CRDPaths []string
	// CRDs are installed too.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// WebhookPaths are files or folders of webhook configurations to install. They are pointed at
	// [Environment.WebhookServer]. A path that is missing is an error.
	WebhookPaths []string
	// KubernetesVersion is as "1.34" or "v1.34.3". The default is $QUIETWATCH_KUBERNETES_VERSION, then 1.34.
	// It has no effect on binaries from $KUBEBUILDER_ASSETS.
	KubernetesVersion string
	// GarbageCollection runs kube-controller-manager's garbage collector and namespace controller, so that deleting
	// an owner deletes its children, and a namespace really goes. Operator.During does not wait for them, as it does for
	// the stand-in [GarbageCollector]. The binary is $TEST_ASSET_KUBE_CONTROLLER_MANAGER, else the one beside
	// kube-apiserver.
	//
	// A namespace takes five seconds or more to go. Give your CRDs to Start, because the collector looks for later ones
	// only every 30 seconds. On an existing cluster, the option starts nothing.
	GarbageCollection bool
	// Configure may change anything before the start, such as webhooks and API server flags.
	//
	// To restart the API server later, keep the environment, and call Stop and Start on its ControlPlane.APIServer. Set
	// its CertDir here, or it comes back with a certificate that no client trusts. Leave its Path as it is, so that the
	// new process also ends with this one.
	Configure func(*upstream.Environment)
}

// Environment is a running kube-apiserver and etcd.
type Environment struct {
	// Config has every permission.
	Config *rest.Config
	// Client reads from the API server, not from a cache.
	Client client.Client

	webhooks webhook.Options
	stop     func() error
	// private is true if the harness has started the server, and no other process writes to it.
	private   bool
	exploring sync.Mutex
}

// Start starts kube-apiserver and etcd, and installs the CRDs. If it fails, nothing is left running. On Linux,
// the processes also end with this one, even if it is killed or times out.
//
// Binaries come from $KUBEBUILDER_ASSETS, else from the user's cache folder. The first start fills that from
// conda-forge, where micromamba is on the PATH, or else by controller-runtime's download.
func Start(ctx context.Context, opts Options) (*Environment, error) {
	version, err := binaries.Version(opts.KubernetesVersion)
	if err != nil {
		return nil, fmt.Errorf("envtest: %w", err)
	}
	plane := newControlPlane(opts)
	if err := errors.Join(ctx.Err(), findBinaries(ctx, plane, version)); err != nil {
		return nil, fmt.Errorf("envtest: %w", err)
	}

	running := &process.Group{Plane: plane}
	env := &Environment{stop: sync.OnceValue(running.Stop)}
	if err = running.Start(ctx, opts.GarbageCollection); err == nil {
		hooks := plane.WebhookInstallOptions
		env.webhooks = webhook.Options{
			Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir,
			// With HTTP/2, the server takes a second to stop.
			TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }},
		}
		env.Config, env.private = plane.Config, !process.UsesExistingCluster(plane) && !opts.GarbageCollection
		env.Client, err = client.New(env.Config, client.Options{Scheme: plane.Scheme})
	}
	if !errors.Is(err, ctx.Err()) {
		err = errors.Join(err, ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("envtest: %w", errors.Join(err, env.Stop()))
	}
	return env, nil
}

// WebhookServer returns a new server for manager.Options. It listens where the API server sends the requests for
// [Options.WebhookPaths], with a certificate that the API server trusts.
//
// All such servers share one port, so only one operator with webhooks can run at a time. While none runs, the API
// server refuses the writes that those webhooks must see.
func (e *Environment) WebhookServer() webhook.Server { return webhook.NewServer(e.webhooks) }

// ConfigFor returns a config that has only the rights of the Roles and ClusterRoles in these YAML files or folders.
// Give it to [NewOperator], so that a missing RBAC marker fails a test. It returns once the API server applies the
// rights.
//
// Each call makes a new user, which the config impersonates. A Role applies in its own namespace, which is created if
// it is missing, or in "default" if it names none. Other kinds of object in the files are ignored.
func (e *Environment) ConfigFor(ctx context.Context, rolePaths ...string) (*rest.Config, error) {
	user, err := roles.Grant(ctx, e.Config, rolePaths)
	if err != nil {
		return nil, fmt.Errorf("envtest: ConfigFor: %w", err)
	}
	cfg := rest.CopyConfig(e.Config)
	cfg.Impersonate = rest.ImpersonationConfig{UserName: user}
	return cfg, nil
}

// NewNamespace creates a namespace with a unique name. It lasts until it is deleted, or until Stop.
func (e *Environment) NewNamespace(ctx context.Context) (string, error) {
	// Unstructured, since the user's scheme may lack the core kinds.
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetGenerateName("test-")
	if err := e.Client.Create(ctx, namespace); err != nil {
		return "", fmt.Errorf("envtest: creating a namespace: %w", err)
	}
	return namespace.GetName(), nil
}

// Stop ends every process that Start began, and removes their data. Calling it again, or on nil, is harmless.
func (e *Environment) Stop() error {
	if e == nil || e.stop == nil {
		return nil
	}
	return e.stop()
}

func newControlPlane(opts Options) *upstream.Environment {
	plane := &upstream.Environment{
		Scheme:                opts.Scheme,
		CRDDirectoryPaths:     opts.CRDPaths,
		CRDs:                  opts.CRDs,
		ErrorIfCRDPathMissing: true,
		// Upstream waits for ten seconds, which is too short on a busy machine.
		CRDInstallOptions:     upstream.CRDInstallOptions{MaxTime: time.Minute},
		WebhookInstallOptions: upstream.WebhookInstallOptions{Paths: opts.WebhookPaths, MaxTime: time.Minute},
	}
	if os.Getenv("KUBEBUILDER_CONTROLPLANE_START_TIMEOUT") == "" {
		plane.ControlPlaneStartTimeout = time.Minute // test packages start their servers all at once
	}
	plane.ControlPlane.Etcd = &upstream.Etcd{}
	plane.ControlPlane.GetAPIServer().Configure().
		Set("watch-cache", "false").             // a consistent list from it waits up to 100 ms for etcd
		Set("etcd-compaction-interval", "0").    // settling reads past revisions
		Set("shutdown-send-retry-after", "true") // or an open watch holds Stop up for a minute
	if opts.Configure != nil {
		opts.Configure(plane)
	}
	return plane
}

// findBinaries fills in every path, and honours each of upstream's ways to choose one.
func findBinaries(ctx context.Context, plane *upstream.Environment, version string) error {
	if process.UsesExistingCluster(plane) {
		return nil
	}
	if plane.ControlPlane.Etcd == nil {
		plane.ControlPlane.Etcd = &upstream.Etcd{}
	}
	if plane.DownloadBinaryAssets {
		return binaries.Download(ctx, plane)
	}
	find := sync.OnceValues(func() (string, error) {
		if plane.BinaryAssetsDirectory != "" {
			return cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), plane.BinaryAssetsDirectory), nil
		}
		return binaries.Find(ctx, version, plane.DownloadBinaryAssetsIndexURL)
	})
	for _, binary := range []struct {
		name, variable string
		path           *string
	}{
		{"kube-apiserver", "TEST_ASSET_KUBE_APISERVER", &plane.ControlPlane.GetAPIServer().Path},
		{"etcd", "TEST_ASSET_ETCD", &plane.ControlPlane.Etcd.Path},
		{"kubectl", "TEST_ASSET_KUBECTL", &plane.ControlPlane.KubectlPath},
	} {
		if *binary.path = cmp.Or(*binary.path, os.Getenv(binary.variable)); *binary.path != "" {
			continue
		}
		dir, err := find()
		if err != nil {
			return err
		}
		if *binary.path, err = filepath.Abs(filepath.Join(dir, binary.name)); err != nil {
			return err
		}
	}
	return nil
}
