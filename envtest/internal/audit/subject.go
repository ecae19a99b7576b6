package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/envtest/internal/snapshot"
	"github.com/quietwatch/quietwatch/internal/object"
)

// subject is an object under audit.
type subject struct {
	effect.Ref
	cluster    *cluster
	typed      runtime.Object // nil if the scheme has no Go type for it
	owned      string         // the name of its controlling owner, if any
	ofWorkload bool           // that owner is one of Kubernetes' workloads
	immutable  []edits.Edit   // fields that the API server has called so
}

func newSubject(ctx context.Context, c *cluster, scheme *runtime.Scheme, obj client.Object) (*subject, error) {
	if object.IsNil(obj) {
		return nil, errors.New("it is nil: pass an object with a name")
	}
	kind, err := apiutil.GVKForObject(obj, scheme)
	if err != nil {
		return nil, err
	}
	s := &subject{cluster: c}
	if s.Ref, err = c.refOf(kind, client.ObjectKeyFromObject(obj)); err != nil {
		return nil, err
	}
	s.typed, _ = scheme.New(kind)

	current, err := s.get(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s must exist and be readable: %w", s, err)
	}
	if owner := metav1.GetControllerOf(current); owner != nil {
		s.owned, s.ofWorkload = owner.Name, snapshot.BelongsToWorkload(current)
	}
	// Without the right to write, every edit would count as refused and the audit would find nothing.
	dryRun := metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}
	for _, subresource := range [][]string{nil, {"status"}} {
		if _, err := c.resource(s.Ref).Update(ctx, current, dryRun, subresource...); apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("updating %s is forbidden: give NewOperator the Environment's Config, "+
				"or one from ConfigFor", s)
		}
	}
	return s, nil
}

func (s *subject) String() string { return s.Kind.Kind + " " + KeyText(s.Key) }

func (s *subject) get(ctx context.Context) (*unstructured.Unstructured, error) {
	return s.cluster.get(ctx, s.Ref)
}

func (s *subject) finding(controller, path string) Finding {
	return Finding{Controller: controller, Kind: s.Kind, Object: s.Key, Path: path}
}

func (s *subject) isImmutable(edit edits.Edit) bool {
	return slices.ContainsFunc(s.immutable, edit.Within)
}

// canBeCreatedAgain is false if the deletion would take other objects with it, or a resource of package external.
func canBeCreatedAgain(obj *unstructured.Unstructured) bool {
	return !holdsObjects(obj.GroupVersionKind()) && !slices.ContainsFunc(obj.GetFinalizers(), object.IsOwnName)
}

func holdsObjects(kind schema.GroupVersionKind) bool {
	name := kind.GroupKind().String()
	return name == "Namespace" || name == "CustomResourceDefinition.apiextensions.k8s.io"
}

// KeyText writes a key as people do.
func KeyText(key client.ObjectKey) string { return strings.TrimPrefix(key.String(), "/") }
