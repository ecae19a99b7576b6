// Package effect tells what a write request really changed, by reading its object before and after.
package effect

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Change is a difference of more than noise. Path is empty if the object came or went. The name is empty for a
// create, whose name may be generated, and for the deletion of a collection.
type Change struct {
	Kind   schema.GroupVersionKind
	Object client.ObjectKey
	Path   string
}

// Judge judges writes to the API server at Host.
type Judge struct {
	Host   string
	Client dynamic.Interface
	Mapper meta.RESTMapper

	locks sync.Map // target to *sync.Mutex, so that no write is credited with another's changes
}

type target struct {
	resource schema.GroupVersionResource
	key      client.ObjectKey
}

// Send sends a write through next. A write that succeeds and cannot be looked into counts as a change.
func (j *Judge) Send(req *http.Request, next http.RoundTripper) (*http.Response, []Change, error) {
	at, ok := parse(req.URL.Path)
	var kind schema.GroupVersionKind
	if ok {
		kind, _ = j.Mapper.KindFor(at.resource) // If it is unknown, the write fails.
	}
	if !ok || object.StoresNoState(kind.GroupKind()) || req.URL.Query().Has("dryRun") {
		resp, err := next.RoundTrip(req)
		return resp, nil, err
	}
	whole := []Change{{Kind: kind, Object: at.key}}
	judge := func() []Change { return whole }

	if isCreate := req.Method == http.MethodPost && at.key.Name == ""; !isCreate && req.URL.Host == j.Host {
		lock, _ := j.locks.LoadOrStore(at, &sync.Mutex{})
		lock.(*sync.Mutex).Lock()
		defer lock.(*sync.Mutex).Unlock()
		if before, err := j.read(req, at); err == nil {
			judge = func() []Change {
				after, err := j.read(req, at)
				if err != nil {
					return whole
				}
				return differences(whole[0], before, after)
			}
		}
	}
	resp, err := next.RoundTrip(req)
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		return resp, nil, err
	}
	return resp, judge(), nil
}

// read returns nil for an absent object, and a collection as one object.
func (j *Judge) read(req *http.Request, at target) (*unstructured.Unstructured, error) {
	ctx, resource := context.WithoutCancel(req.Context()), j.Client.Resource(at.resource).Namespace(at.key.Namespace)
	if at.key.Name != "" {
		obj, err := resource.Get(ctx, at.key.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return obj, err
	}
	query := req.URL.Query()
	list, err := resource.List(ctx, metav1.ListOptions{
		LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector"),
	})
	if err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: map[string]any{"items": list.UnstructuredContent()["items"]}}, nil
}

func differences(whole Change, before, after *unstructured.Unstructured) (changes []Change) {
	effect := object.EffectOf(before, after, object.Patch{})
	if effect.Whole {
		changes = append(changes, whole)
	}
	for _, path := range effect.Paths {
		changes = append(changes, Change{Kind: whole.Kind, Object: whole.Object, Path: path.String()})
	}
	return changes
}

// parse finds the object in a request's path. For a subresource, that is the object that has it.
func parse(path string) (at target, ok bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	root := slices.IndexFunc(parts, func(part string) bool { return part == "api" || part == "apis" })
	if root < 0 {
		return at, false
	}
	if parts = parts[root:]; parts[0] == "api" {
		parts = slices.Insert(parts, 1, "")
	}
	if len(parts) < 4 {
		return at, false
	}
	version, rest := schema.GroupVersion{Group: parts[1], Version: parts[2]}, parts[3:]
	if len(rest) > 2 && rest[0] == "namespaces" && rest[2] != "status" && rest[2] != "finalize" {
		at.key.Namespace, rest = rest[1], rest[2:]
	}
	if at.resource = version.WithResource(rest[0]); len(rest) > 1 {
		at.key.Name = rest[1]
	}
	return at, true
}
