package intercept

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

type applier func(context.Context, runtime.ApplyConfiguration) error

func (c *observedClient) apply(ctx context.Context, made call, ac runtime.ApplyConfiguration, send applier) error {
	if object.IsNil(ac) {
		return send(ctx, ac)
	}
	made.object = objectOf(ac)
	w := c.newWrite(made, made.object.GetObjectKind().GroupVersionKind())
	var wire recording
	w.GoType, w.PatchType = reflect.TypeOf(ac), types.ApplyPatchType
	w.Body = NewBody(func() ([]byte, error) { return json.Marshal(ac) })
	w.Hold = func() func(context.Context) error {
		again, body := made, w.Body.Bytes()
		again.resent = true
		return func(ctx context.Context) error {
			return c.apply(ctx, again, client.ApplyConfigurationFromUnstructured(decode(body)), send)
		}
	}
	return c.exchange(ctx, w, exchange{
		send: func(ctx context.Context) error {
			err := send(wire.into(ctx), ac)
			if request := wire.request; request != nil { // The event may need the body, but not the reply.
				w.Body.encode, w.kept = (&recording{request: request}).sent, true
			}
			return err
		},
		result: func() client.Object {
			if _, loose := ac.(runtime.Unstructured); loose || wire.reply.Len() == 0 {
				return objectOf(ac)
			}
			return c.decodeReply(w, wire.reply.Bytes())
		},
		filled:    func() bool { return objectOf(ac).GetResourceVersion() != "" },
		namespace: func() string { return objectOf(ac).GetNamespace() },
		fill:      func(cached client.Object) error { return object.Convert(cached, ac) },
	})
}

// objectOf returns an unstructured apply configuration as an object. Of a typed one, it returns only the metadata.
func objectOf(ac runtime.ApplyConfiguration) client.Object {
	if loose, ok := ac.(runtime.Unstructured); ok {
		return &unstructured.Unstructured{Object: loose.UnstructuredContent()}
	}
	var head struct {
		metav1ac.TypeMetaApplyConfiguration `json:",inline"`
		Metadata                            any `json:"metadata"`
	}
	if typed, ok := ac.(interface {
		GetAPIVersion() *string
		GetKind() *string
	}); ok {
		head.APIVersion, head.Kind = typed.GetAPIVersion(), typed.GetKind()
	}
	if field := fieldpath.Child(reflect.ValueOf(ac), "metadata"); field.IsValid() && field.CanInterface() {
		head.Metadata = field.Interface()
	}
	obj := &metav1.PartialObjectMetadata{}
	data, _ := json.Marshal(head) // If this fails, so does the write.
	_ = json.Unmarshal(data, obj)
	return obj
}

// decodeReply decodes into the kind's Go type if there is one, because that is what a cache is likely to hold.
func (c *observedClient) decodeReply(w *Write, data []byte) client.Object {
	typed := object.InformerKey{Kind: w.Kind}.New(c.Scheme())
	if typed == nil || w.SeparateBody || json.Unmarshal(data, typed) != nil {
		return decode(data)
	}
	return typed
}

// decode parses an object from JSON. It returns an empty object if data is not JSON.
func decode(data []byte) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	_ = json.Unmarshal(data, &obj.Object)
	return obj
}
