package envtest_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
)

// roleFile returns the path of a file that holds the text.
func roleFile(text string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "role.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

// clusterRole allows the verbs on ConfigMaps and Secrets.
func clusterRole(verbs string) string {
	return roleFile(`{kind: ClusterRole, rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [` +
		verbs + `]}]}`)
}

var _ = Describe("ConfigFor", func() {
	It("gives exactly the rights of the roles, at once", func(ctx SpecContext) {
		file := roleFile(fmt.Sprintf(`---
{kind: ServiceAccount, metadata: {name: ignored}}
---
{kind: ClusterRole, metadata: {name: same}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]}
---
kind: Role
metadata: {name: same, namespace: %s-new}
rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]
---
{kind: Role, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
`, namespace))
		for _, path := range []string{file, filepath.Dir(file)} {
			c := must(client.New(must(env.ConfigFor(ctx, path)), client.Options{}))
			Expect(c.List(ctx, &corev1.ConfigMapList{})).To(Succeed())
			Expect(c.List(ctx, &corev1.SecretList{}, client.InNamespace(namespace+"-new"))).To(Succeed())
			Expect(c.List(ctx, &corev1.PodList{}, client.InNamespace("default"))).To(Succeed())
			Expect(c.List(ctx, &corev1.SecretList{}, client.InNamespace(namespace))).To(Satisfy(apierrors.IsForbidden))
			Expect(c.Create(ctx, configMap("a"))).To(Satisfy(apierrors.IsForbidden))
		}
		other := must(client.New(must(env.ConfigFor(ctx, clusterRole("get"))), client.Options{}))
		Expect(other.List(ctx, &corev1.ConfigMapList{})).To(Satisfy(apierrors.IsForbidden))
	})

	DescribeTable("reads a list of roles", func(ctx SpecContext, list string) {
		file := roleFile(fmt.Sprintf(list, `rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]`))
		c := must(client.New(must(env.ConfigFor(ctx, file)), client.Options{}))
		Expect(c.List(ctx, &corev1.ConfigMapList{})).To(Succeed())
		Expect(c.List(ctx, &corev1.SecretList{})).To(Satisfy(apierrors.IsForbidden))
	},
		Entry("as kubectl writes it", "{kind: List, items: [{kind: Secret}, {kind: ClusterRole, %s}]}"),
		Entry("as the API server does", "{kind: ClusterRoleList, items: [{%s}]}"),
	)

	It("refuses bad input", func(ctx SpecContext) {
		Expect(env.ConfigFor(ctx)).Error().To(MatchError(ContainSubstring("no paths")))
		for path, cause := range map[string]string{
			"absent.yaml":                 "absent.yaml",
			roleFile("kind: RoleBinding"): "holds no Role",
			roleFile("kind: [Role"):       "reading",
			roleFile("{kind: ClusterRole, aggregationRule: {}}"):     "aggregated",
			roleFile("{kind: ClusterRole, rules: [{verbs: [get]}]}"): "must supply at least one",
		} {
			Expect(env.ConfigFor(ctx, path)).Error().To(MatchError(ContainSubstring(cause)))
		}
	})

	limited := func(ctx context.Context, role string, r reconcile.Func) *envtest.Operator {
		GinkgoHelper()
		opts := ctrl.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}}
		op := must(envtest.NewOperator(must(env.ConfigFor(ctx, role)), opts))
		DeferCleanup(op.Stop)
		Expect(forConfigMaps(op).Complete(r)).To(Succeed())
		return op
	}

	DescribeTable("makes Start fail before its deadline", func(ctx SpecContext, verbs, missing string) {
		Expect(limited(ctx, clusterRole(verbs), idle).Start(within(ctx, patience))).To(And(
			MatchError(ContainSubstring("cannot "+missing+` resource "configmaps"`)),
			Not(MatchError(context.DeadlineExceeded))))
	}, Entry("without list", "get, watch", "list"), Entry("without watch", "get, list", "watch"))

	It("makes a step fail before its deadline, if a reconciler reads a kind that it may not list", func(ctx SpecContext) {
		var op *envtest.Operator
		op = limited(ctx, clusterRole("list, watch"), func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, op.Manager.GetClient().Get(ctx, req.NamespacedName, &corev1.Pod{})
		})
		Expect(op.Start(ctx)).To(Succeed())
		Expect(op.During(within(ctx, patience), create(ctx, configMap("a")))).Error().To(And(
			MatchError(ContainSubstring("list and watch Pod")), Not(MatchError(context.DeadlineExceeded))))
	})

	It("lets Start outlast a refusal that is over at once", func(ctx SpecContext) {
		var refused atomic.Bool
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/configmaps") && !refused.Swap(true) {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
		startWith(ctx, ctrl.Options{}, idle)
		Expect(refused.Load()).To(BeTrue())
	})
})
