package faults_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

var _ = It("leaves none of the library's goroutines after the manager stops", func(ctx SpecContext) {
	// Idle connections of client-go's and the proxy's outlive any manager, so only this module's code counts. Its
	// test code is told apart by the folder, so a new or renamed package of the library is always covered.
	module := strings.TrimSuffix(reflect.TypeFor[builder.Builder]().PkgPath(), "builder")
	testCode := regexp.MustCompile(regexp.QuoteMeta(module) + `(test|internal/testing)/`)
	ours := ContainSubstring(module)
	before := goleak.IgnoreCurrent()
	running := func() string { return testCode.ReplaceAllString(fmt.Sprint(goleak.Find(before)), "") }

	world, absent := newWorld(ctx), &unstructured.Unstructured{}
	absent.SetAPIVersion("absent.example/v1")
	absent.SetKind("Absent")
	op := world.run(NewOperator())
	Expect(builder.ControllerManagedBy(op.Manager).For(widget(0), builder.IgnoreOwnWrites()).
		Owns(absent, builder.Optional()).
		Watches(Secret(""), handlers.EnqueueMapped(func(context.Context, client.Object) ([]reconcile.Request, error) {
			return nil, errors.New("never")
		})).
		WithPacing(pacing.Policy{DriftInterval: time.Hour, Debounce: time.Millisecond}).Complete(Idle)).To(Succeed())
	Must(explain.Handler(op.Manager))
	Start(ctx, op)
	Step(ctx, op, Create(Secret("s")), Resize(widget(0)))
	Expect(running()).To(ours)

	Expect(op.Stop()).To(Succeed())
	Eventually(running).ShouldNot(ours)
})
