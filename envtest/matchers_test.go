package envtest

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	web, db, cluster = client.ObjectKey{Namespace: "shop", Name: "web"},
		client.ObjectKey{Namespace: "shop", Name: "db"},
		client.ObjectKey{Name: "cluster"}

	sample = Activity{
		controllers: []string{"asleep", "dns", "failing", "polling"},
		Reconciles: []Reconcile{
			{Controller: "dns", Key: web, Writes: 2},
			{Controller: "dns", Key: cluster},
			{Controller: "polling", Key: db, Result: reconcile.Result{RequeueAfter: time.Minute}},
			{Controller: "dns", Key: cluster},
			{Controller: "failing", Key: db, Result: reconcile.Result{RequeueAfter: 1}, Err: errors.New("no")},
		},
	}
)

func TestMatchers(t *testing.T) {
	for name, test := range map[string]struct {
		matcher types.GomegaMatcher
		want    bool
	}{
		"all quiet":                   {BeQuiet(), false},
		"one quiet":                   {BeQuiet("asleep"), true},
		"one of two quiet":            {BeQuiet("asleep", "dns"), false},
		"name as typed":               {BeQuiet(" DNS "), false},
		"any requeued":                {HaveRequeued(), true},
		"one of two requeued":         {HaveRequeued("dns", "polling"), true},
		"a success is no requeue":     {HaveRequeued("dns"), false},
		"a retry is no requeue":       {HaveRequeued("failing"), false},
		"any wrote":                   {HaveWritten(), true},
		"one wrote":                   {HaveWritten("dns"), true},
		"ran without writing":         {HaveWritten("polling", "asleep"), false},
		"ran at all":                  {HaveReconciled("dns"), true},
		"did not run":                 {HaveReconciled("asleep"), false},
		"ran for each key":            {HaveReconciled("dns", cluster, web), true},
		"another ran for one of them": {HaveReconciled("dns", web, db), false},
	} {
		t.Run(name, func(t *testing.T) {
			gomega.NewWithT(t).Expect(test.matcher.Match(sample)).To(gomega.Equal(test.want))
		})
	}
}

func TestMatchersRefuseMistakes(t *testing.T) {
	g := gomega.NewWithT(t)
	for _, m := range []types.GomegaMatcher{
		BeQuiet("dns", "dsn"), HaveRequeued("dsn"), HaveWritten("dsn"), HaveReconciled("dsn"),
	} {
		g.Expect(m.Match(sample)).Error().To(gomega.MatchError(
			`envtest: no controller is named "dsn": the operator has ["asleep" "dns" "failing" "polling"]`))
		g.Expect(m.Match(sample.Reconciles)).Error().To(gomega.MatchError(gomega.ContainSubstring("the Activity")))
	}
}

func TestFailureListsWhoRanForWhat(t *testing.T) {
	g := gomega.NewWithT(t)
	g.Expect(BeQuiet().FailureMessage(sample)).To(gomega.Equal(`Expected every controller to stay quiet. What ran:
    "dns" for shop/web, writes: 2
    "dns" for cluster (2 times)
    "polling" for shop/db, requeued after 1m0s
    "failing" for shop/db, failed: "no"`))
	g.Expect(HaveReconciled("dns", web).NegatedFailureMessage(sample)).
		To(gomega.HavePrefix(`Expected controller "dns" not to reconcile shop/web. What ran:`))
	g.Expect(HaveWritten("a", "b").FailureMessage(Activity{})).
		To(gomega.Equal(`Expected one of the controllers ["a" "b"] to write. Nothing ran.`))

	var storm Activity
	for i := range linesShown + 7 {
		storm.Reconciles = append(storm.Reconciles, Reconcile{Controller: fmt.Sprint(i), Key: web})
	}
	lines := strings.Split(BeQuiet().FailureMessage(storm), "\n")
	g.Expect(lines[1+linesShown:]).To(gomega.ConsistOf("    and 7 more"))
}
