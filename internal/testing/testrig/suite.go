// Package testrig is what this module's Ginkgo suites share: one API server, and for each spec a namespace, a
// proxy and a log. Only tests import it.
package testrig

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"go.uber.org/zap/zapcore"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/engine"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testproxy"
)

// patience is the timeout of a step, so that a step that would hang fails with an explanation.
const patience = time.Minute

// These belong to the running spec.
var (
	Env       *envtest.Environment
	Proxy     *testproxy.Proxy
	Namespace string
	Log       logBuffer
)

// Idle is a reconciler that does nothing.
var Idle = reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, nil
})

// RunSuite runs a package's specs. An API server lets them run once only in a process.
func RunSuite(t *testing.T, name string, configure ...func(*upstream.Environment)) {
	ginkgo.BeforeSuite(func(ctx ginkgo.SpecContext) {
		log.SetLogger(zap.New(zap.WriteTo(io.MultiWriter(&Log, ginkgo.GinkgoWriter)), zap.Level(zapcore.DebugLevel)))
		Env = Must(envtest.Start(ctx, envtest.Options{
			Scheme: testapi.Scheme(), CRDs: testapi.CRDs(),
			Configure: func(plane *upstream.Environment) {
				for _, change := range configure {
					change(plane)
				}
			},
		}))
		ginkgo.DeferCleanup(Env.Stop)
	})
	ginkgo.BeforeEach(func(ctx ginkgo.SpecContext) {
		Log.reset()
		Namespace = Must(Env.NewNamespace(ctx))
		Proxy = Must(testproxy.Start(Env.Config))
		ginkgo.DeferCleanup(Proxy.Close)
	})
	gomega.RegisterFailHandler(ginkgo.Fail)
	gomega.SetDefaultEventuallyTimeout(patience / 2)
	ginkgo.RunSpecs(t, name)
}

// Must fails the spec on an error.
func Must[T any](value T, err error) T {
	ginkgo.GinkgoHelper()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return value
}

// NewOperator is like NewPlainOperator, but applies builder.Instrument.
func NewOperator(configure ...func(*manager.Options)) *envtest.Operator {
	ginkgo.GinkgoHelper()
	return NewPlainOperator(append(configure, func(opts *manager.Options) { *opts = engine.Instrument(*opts) })...)
}

// NewPlainOperator makes an operator behind the spec's proxy that caches the spec's namespace.
func NewPlainOperator(configure ...func(*manager.Options)) *envtest.Operator {
	ginkgo.GinkgoHelper()
	opts := manager.Options{Scheme: testapi.Scheme()}
	opts.Cache.DefaultNamespaces = map[string]cache.Config{Namespace: {}}
	for _, change := range configure {
		change(&opts)
	}
	op := Must(envtest.NewOperator(Proxy.Config, opts))
	ginkgo.DeferCleanup(op.Stop)
	return op
}

// AlsoCaching adds a namespace to an operator's cache.
func AlsoCaching(namespace string) func(*manager.Options) {
	return func(opts *manager.Options) { opts.Cache.DefaultNamespaces[namespace] = cache.Config{} }
}

// Start starts the operator and waits until it has settled.
func Start(ctx context.Context, op *envtest.Operator) {
	ginkgo.GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	gomega.Expect(op.Start(ctx)).To(gomega.Succeed())
}

// Step runs the acts, in order, in one During.
func Step(ctx context.Context, op *envtest.Operator, acts ...Act) envtest.Activity {
	ginkgo.GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return Must(op.During(ctx, func() error {
		Do(ctx, acts...)
		return nil
	}))
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	// The event recorder of an earlier spec's manager keeps retrying after that spec's proxy has closed.
	if bytes.Contains(p, []byte(`"Unable to write event`)) {
		return len(p), nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text.Reset()
}

// Lines returns what the spec has logged that contains the text.
func (b *logBuffer) Lines(containing string) (lines []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for line := range strings.Lines(b.text.String()) {
		if strings.Contains(line, containing) {
			lines = append(lines, line)
		}
	}
	return lines
}
