// Package snippets declares the names that the manual's code takes for granted.
package snippets

import (
	"context"
	"flag"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/docs/testdata/v1"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
	"github.com/quietwatch/quietwatch/reads"
)

var (
	ctx               context.Context
	err               error
	cfg               *rest.Config
	scheme            *runtime.Scheme
	mgr, otherCluster ctrl.Manager
	r                 reconcile.Reconciler
	c                 client.Client
	key               client.ObjectKey
	name              string
	myShard           labels.Selector
	cloud             external.Client[*v1.Bucket]
	env               *envtest.Environment
	op                *envtest.Operator

	app        *v1.Cluster
	bucket     *v1.Bucket
	secret     *corev1.Secret
	deployment *appsv1.Deployment

	setUpControllers func(ctrl.Manager) error
)

var _ = []any{
	flag.Var, time.Hour, DeferCleanup, Expect, cache.New,
	builder.When, explain.Causes, handlers.ByPath, predicates.AnyOf, reads.Untracked, schema.ParseGroupKind,
	metav1.Now, pacing.Waiting,
}
