// Package effect tells what a write request really changed, by comparing its object before and after it.
package effect

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// Ref names an object.
type Ref struct {
	Resource schema.GroupVersionResource
	Kind     schema.GroupVersionKind
	Key      client.ObjectKey
}

// Write is what one request did to one object.
type Write struct {
	Ref
	// Method and Subresource are those of the request.
	Method, Subresource string
	// Before and After are nil if the object was absent. If both are, the write could not be looked into.
	Before, After *unstructured.Unstructured
	// Paths are the differences of more than noise. An empty path says that the object came or went.
	Paths []string
	// StandIn is true if a stand-in has made it.
	StandIn bool
	// Err is why the object could not be read.
	Err error
}

// Stored reports whether the write may have caused an event.
func (w Write) Stored() bool {
	return w.Before == nil || w.After == nil || w.Before.GetResourceVersion() != w.After.GetResourceVersion()
}

// Judge judges writes to the API server at Host.
type Judge struct {
	Host   string
	Client dynamic.Interface
	Mapper meta.RESTMapper
}

// requestTimeout bounds the judge's requests, since an audit's writes outlast its context.
const requestTimeout = 30 * time.Second

// Unrestricted returns a config that is not impersonated: an operator's role seldom lets it edit its own input.
func Unrestricted(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Impersonate, cfg.QPS, cfg.RateLimiter = rest.ImpersonationConfig{}, -1, nil
	cfg.WarningHandler, cfg.WarningHandlerWithContext = nil, rest.NoWarnings{} // They may quote values.
	return cfg
}

// NewJudge makes a Judge whose requests are Unrestricted.
func NewJudge(cfg *rest.Config, mapper meta.RESTMapper) (*Judge, error) {
	cfg = Unrestricted(cfg)
	cfg.Timeout = requestTimeout
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	live, err := dynamic.NewForConfig(cfg)
	return &Judge{Host: server.Host, Client: live, Mapper: mapper}, err
}

// Known returns a version of the object that has been seen before, or nil.
type Known func(Ref) *unstructured.Unstructured

// Send sends a write through next. A write that succeeds and cannot be looked into counts as a change.
func (j *Judge) Send(req *http.Request, next http.RoundTripper, known Known) (*http.Response, []Write, error) {
	at, ok := parse(req.URL.Path)
	if !ok || req.URL.Query().Has("dryRun") {
		resp, err := next.RoundTrip(req)
		return resp, nil, err
	}
	kind, _ := j.Mapper.KindFor(at.resource) // If it is unknown, the write fails.
	ref := Ref{at.resource, kind, at.key}
	stateless, elsewhere := object.StoresNoState(kind.GroupKind()), req.URL.Host != j.Host
	creates := req.Method == http.MethodPost && at.key.Name == ""

	var before, after versions
	var unread error
	switch obj := known(ref); {
	case creates || stateless || elsewhere:
	case obj != nil && lockOf(req) == obj.GetResourceVersion(): // The write succeeds only on that version.
		before = versions{ref.Key: obj}
	default:
		before, unread = j.read(req, ref)
	}
	resp, err := next.RoundTrip(askingForJSON(req))
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		return resp, nil, err
	}
	reply := replyOf(req, resp, kind)
	switch {
	case stateless && (reply == nil || elsewhere):
		return resp, nil, nil
	case stateless:
		return resp, []Write{{Ref: ref, After: reply}}, nil
	case elsewhere || unread != nil || creates && reply == nil:
		return resp, []Write{{Ref: ref, Paths: []string{""}, Err: unread}}, nil
	case reply != nil:
		after = versions{client.ObjectKeyFromObject(reply): reply}
	default:
		// The write has happened, even if its context has ended since.
		if after, unread = j.read(req.WithContext(context.WithoutCancel(req.Context())), ref); unread != nil {
			return resp, []Write{{Ref: ref, Paths: []string{""}, Err: unread}}, nil
		}
	}
	return resp, differences(req, ref, before, after), nil
}

type versions map[client.ObjectKey]*unstructured.Unstructured

// read returns the object or the collection that a request writes.
func (j *Judge) read(req *http.Request, ref Ref) (versions, error) {
	// The read ends with the request, but must not pass for one of the reconcile's own.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(req.Context(), cancel)()

	resource := j.Client.Resource(ref.Resource).Namespace(ref.Key.Namespace)
	if ref.Key.Name != "" {
		obj, err := resource.Get(ctx, ref.Key.Name, metav1.GetOptions{})
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return versions{ref.Key: obj}, nil
	}
	query := req.URL.Query()
	list, err := resource.List(ctx, metav1.ListOptions{
		LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector"),
	})
	if err != nil {
		return nil, err
	}
	found := versions{}
	for i := range list.Items {
		found[client.ObjectKeyFromObject(&list.Items[i])] = &list.Items[i]
	}
	return found, nil
}

func differences(req *http.Request, ref Ref, before, after versions) (writes []Write) {
	at, _ := parse(req.URL.Path)
	patch := patchOf(req)
	keys := sets.KeySet(before).Union(sets.KeySet(after)).UnsortedList()
	slices.SortFunc(keys, CompareKeys)
	for _, ref.Key = range keys {
		w := Write{Ref: ref, Method: req.Method, Subresource: at.subresource, Before: before[ref.Key], After: after[ref.Key]}
		effect := object.EffectOf(w.Before, w.After, patch)
		if w.Paths = compare.Texts(effect.Changes); effect.Whole {
			w.Paths = slices.Insert(w.Paths, 0, "")
		}
		writes = append(writes, w)
	}
	return writes
}

// CompareKeys orders keys by namespace, and then by name.
func CompareKeys(a, b client.ObjectKey) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
