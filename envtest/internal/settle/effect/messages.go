package effect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/internal/object"
)

// askingForJSON makes the reply readable without the object's Go type. Clients decode whatever they are sent.
func askingForJSON(req *http.Request) *http.Request {
	if accept := req.Header.Get("Accept"); accept == "" || strings.Contains(accept, ";as=") {
		return req
	}
	req = req.Clone(req.Context())
	req.Header.Set("Accept", runtime.ContentTypeJSON)
	return req
}

// replyOf returns the object as the write left it, or nil if the reply does not say.
func replyOf(req *http.Request, resp *http.Response, kind schema.GroupVersionKind) *unstructured.Unstructured {
	if req.Method == http.MethodDelete || !strings.HasPrefix(resp.Header.Get("Content-Type"), runtime.ContentTypeJSON) {
		return nil
	}
	var body bytes.Buffer
	_, err := body.ReadFrom(resp.Body)
	obj := &unstructured.Unstructured{}
	err = cmp.Or(err, obj.UnmarshalJSON(body.Bytes()))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&body, resp.Body), resp.Body}
	// A terminating object may have gone with this write.
	if err != nil || obj.GroupVersionKind() != kind || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return obj
}

// lockOf returns the resourceVersion that an update is locked to, if any.
func lockOf(req *http.Request) string {
	if req.Method != http.MethodPut {
		return ""
	}
	var custom metav1.PartialObjectMetadata
	data := bodyOf(req)
	if json.Unmarshal(data, &custom) == nil {
		return custom.ResourceVersion
	}
	builtIn, _, _ := clientgoscheme.Codecs.UniversalDeserializer().Decode(data, nil, nil) // It is protobuf.
	if obj, ok := builtIn.(metav1.Object); ok {
		return obj.GetResourceVersion()
	}
	return ""
}

// patchOf returns the body of a patch that names its fields, so that it is not credited with another writer's changes.
func patchOf(req *http.Request) (patch object.Patch) {
	if req.Method != http.MethodPatch || strings.HasSuffix(req.URL.Path, "/scale") ||
		yaml.Unmarshal(bodyOf(req), &patch.Body) != nil {
		return object.Patch{}
	}
	media, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	patch.Type = types.PatchType(media)
	return patch
}

// bodyOf returns nil if the body cannot be read twice.
func bodyOf(req *http.Request) []byte {
	if req.GetBody == nil {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(body) // It is in memory.
	return data
}
