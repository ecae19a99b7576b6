package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

const (
	widgetsPerSecret = 10
	writers          = 32

	// Every Widget refers to sharedSecret beside its own. None refers to bystanderSecret.
	sharedSecret    = "shared"
	bystanderSecret = "bystander"
	// markKey is the entry of a Secret that edits change.
	markKey = "mark"
)

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

func widgetName(i int) string { return fmt.Sprint("widget-", i) }

func widgetNumber(name string) (int, error) { return strconv.Atoi(strings.TrimPrefix(name, "widget-")) }

func secretOf(widget int) string { return fmt.Sprint("secret-", widget/widgetsPerSecret) }

// populate creates the Widgets numbered from first up to end, and their Secrets.
func populate(ctx context.Context, c client.Client, first, end int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	create := func(obj client.Object) { group.Go(func() error { return c.Create(ctx, obj) }) }
	createSecret := func(name string) {
		create(&corev1.Secret{ObjectMeta: named(name), StringData: map[string]string{markKey: "first"}})
	}
	if first == 0 {
		createSecret(sharedSecret)
		createSecret(bystanderSecret)
	}
	for i := first; i < end; i++ {
		if i%widgetsPerSecret == 0 {
			createSecret(secretOf(i))
		}
		spec := testapi.Spec{SecretNames: []string{secretOf(i), sharedSecret}}
		create(&testapi.Widget{ObjectMeta: named(widgetName(i)), Spec: spec})
	}
	return group.Wait()
}

// edit writes a mark, by which a reconcile shows that it has seen the edit.
type edit func(ctx context.Context, mark string) error

func editSecret(c client.Client, name string) edit {
	return patch(c, &corev1.Secret{ObjectMeta: named(name)}, `{"stringData":{"`+markKey+`":%q}}`)
}

func editWidget(c client.Client, i int) edit {
	return patch(c, &testapi.Widget{ObjectMeta: named(widgetName(i))}, `{"spec":{"value":%q}}`)
}

func patch(c client.Client, obj client.Object, format string) edit {
	return func(ctx context.Context, mark string) error {
		return c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, mark)))
	}
}
