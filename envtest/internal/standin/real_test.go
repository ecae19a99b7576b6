package standin_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/envtest/internal/process/binaries"
	"github.com/quietwatch/quietwatch/envtest/internal/process/collector"
	"github.com/quietwatch/quietwatch/envtest/internal/process/lifeline"
	"github.com/quietwatch/quietwatch/envtest/internal/standin"
)

// TestAgainstTheRealControllers plays each scenario under the stand-ins, and then under kube-controller-manager. The
// objects must be the same after each step, apart from what state leaves out.
func TestAgainstTheRealControllers(t *testing.T) {
	log.SetLogger(logr.Discard())
	g, ctx := NewWithT(t), t.Context()
	var plane *upstream.Environment
	env, err := envtest.Start(ctx, envtest.Options{Configure: func(p *upstream.Environment) { plane = p }})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })
	version, err := binaries.Version("")
	g.Expect(err).NotTo(HaveOccurred())
	dir, err := binaries.Find(ctx, version, "")
	g.Expect(err).NotTo(HaveOccurred())
	program, err := binaries.ControllerManager(dir + "/kube-apiserver")
	g.Expect(err).NotTo(HaveOccurred())
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	g.Expect(env.Client.Create(ctx, node)).To(Succeed())
	node.Spec.Taints = nil // It is not ready at first.
	g.Expect(env.Client.Update(ctx, node)).To(Succeed())

	start := func(prefix string, standIns ...envtest.StandIn) *envtest.Operator {
		opts := manager.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{}}}
		for name := range scenarios {
			opts.Cache.DefaultNamespaces[prefix+name] = cache.Config{}
			g.Expect(env.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: prefix + name}})).To(Succeed())
		}
		op, err := envtest.NewOperator(env.Config, opts)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(op.AddStandIns(standIns...)).To(Succeed())
		g.Expect(op.Start(ctx)).To(Succeed())
		return op
	}

	op, ours := start("ours-", envtest.Workloads, envtest.GarbageCollector), map[string][]string{}
	for name, steps := range scenarios {
		c := client.NewNamespacedClient(env.Client, "ours-"+name)
		for _, s := range steps {
			g.Expect(op.During(ctx, func() error { return s.do(ctx, c) })).Error().To(Succeed(), "%s: %s", name, s.name)
			ours[name] = append(ours[name], state(g, ctx, c))
		}
	}
	g.Expect(op.Stop()).To(Succeed())

	op = start("real-", standin.Kubelet)
	t.Cleanup(func() { g.Expect(op.Stop()).To(Succeed()) })
	line, err := lifeline.New(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	running, err := collector.Start(ctx, program, t.TempDir(), line, plane, "deployment-controller",
		"replicaset-controller", "statefulset-controller", "daemonset-controller", "job-controller")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect([]error{running.Stop(), line.Close()}).To(HaveEach(Succeed())) })
	for name, steps := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, c := NewWithT(t), client.NewNamespacedClient(env.Client, "real-"+name)
			for i, s := range steps {
				g.Expect(s.do(t.Context(), c)).To(Succeed(), s.name)
				g.Eventually(func() []string { return strings.Split(state(g, t.Context(), c), "\n") }).
					WithTimeout(time.Minute).WithPolling(100*time.Millisecond).
					Should(BeComparableTo(strings.Split(ours[name][i], "\n")), "after the step %q", s.name)
			}
		})
	}
}

var (
	// A hash of a template depends on the Go types, and a generated name is random.
	hashes    = regexp.MustCompile(`\b[4-9bcdf]{6,10}\b`)
	generated = regexp.MustCompile(`(name: web(-HASH|-\d)?)-[a-z0-9]{5}\n`)
	assigned  = regexp.MustCompile(`\w{8}(-\w{4}){3}-\w{12}|"?\d{4}-\d\d-\d\dT[\d:]+Z"?|10\.\d+\.\d+\.\d+`)
)

// state returns the objects of a namespace as text. What it leaves out is listed in docs/testing.md.
func state(g Gomega, ctx context.Context, c client.Client) string {
	var texts []string
	for _, kind := range []string{
		"Deployment.v1.apps", "ReplicaSet.v1.apps", "StatefulSet.v1.apps", "DaemonSet.v1.apps", "ControllerRevision.v1.apps",
		"Job.v1.batch", "Pod.v1.", "PersistentVolumeClaim.v1.",
	} {
		gvk, _ := schema.ParseKindArg(kind)
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(*gvk)
		g.Expect(c.List(ctx, list)).To(Succeed())
		for _, obj := range list.Items {
			text, err := yaml.Marshal(comparable(obj))
			g.Expect(err).NotTo(HaveOccurred())
			text = hashes.ReplaceAll(assigned.ReplaceAll(text, []byte("ASSIGNED")), []byte("HASH"))
			text = generated.ReplaceAll(text, []byte("$1-GENERATED\n"))
			texts = append(texts, strings.ReplaceAll(string(text), `"HASH"`, "HASH"))
		}
	}
	slices.Sort(texts)
	return strings.Join(texts, "---\n")
}

func comparable(obj unstructured.Unstructured) map[string]any {
	remove := func(paths ...string) {
		for _, path := range paths {
			unstructured.RemoveNestedField(obj.Object, strings.Split(path, ".")...)
		}
	}
	// A real rollout takes more steps.
	if observed, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration"); found {
		obj.Object["behind"] = obj.GetGeneration() - observed
	}
	remove("metadata.generation", "status.observedGeneration")
	remove("metadata.managedFields", "metadata.resourceVersion", "metadata.namespace")
	if conditions, found, _ := unstructured.NestedSlice(obj.Object, "status", "conditions"); found {
		slices.SortFunc(conditions, func(a, b any) int {
			return strings.Compare(fmt.Sprint(a.(map[string]any)["type"]), fmt.Sprint(b.(map[string]any)["type"]))
		})
		_ = unstructured.SetNestedSlice(obj.Object, conditions, "status", "conditions")
	}
	remove("status.terminatingReplicas") // Only servers from 1.35 on keep it.
	switch obj.GetKind() {
	case "ControllerRevision":
		remove("data.spec.template.metadata.creationTimestamp") // Servers before 1.34 write a null.
	case "Pod":
		if labels := obj.GetLabels(); labels["pod-template-generation"] != "" {
			remove("spec.affinity", "spec.tolerations")
		} else if labels["job-name"] != "" {
			remove("metadata.finalizers")
		}
	}
	return obj.Object
}
