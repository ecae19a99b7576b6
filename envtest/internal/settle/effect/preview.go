package effect

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Preview tells what a write would do, without doing it. It returns nil if the write would fail.
func (j *Judge) Preview(req *http.Request, next http.RoundTripper) []Write {
	at, ok := parse(req.URL.Path)
	if !ok || req.URL.Query().Has("dryRun") {
		return nil
	}
	kind, _ := j.Mapper.KindFor(at.resource)
	ref := Ref{at.resource, kind, at.key}
	var before versions
	if req.Method != http.MethodPost || at.key.Name != "" {
		before, _ = j.read(req, ref)
	}
	// A delete and an eviction take their options from the body, and so would ignore a dry run in the query.
	if req.Method == http.MethodDelete || req.Method == http.MethodPost && at.key.Name != "" {
		maps.DeleteFunc(before, func(_ client.ObjectKey, obj *unstructured.Unstructured) bool {
			return obj.GetDeletionTimestamp() != nil
		})
		return differences(req, ref, before, nil)
	}

	dry := req.Clone(req.Context())
	dry.URL.RawQuery = strings.TrimPrefix(dry.URL.RawQuery+"&dryRun="+metav1.DryRunAll, "&")
	dry.Body = io.NopCloser(bytes.NewReader(bodyOf(req)))
	dry.Header.Set("Accept", runtime.ContentTypeJSON)
	resp, err := next.RoundTrip(dry)
	if err != nil {
		return nil
	}
	defer resp.Body.Close() //nolint:errcheck // Nothing is written to it.
	body, err := io.ReadAll(resp.Body)
	reply := &unstructured.Unstructured{}
	switch {
	case err != nil || resp.StatusCode >= http.StatusMultipleChoices || reply.UnmarshalJSON(body) != nil:
		return nil
	case reply.GetKind() != kind.Kind: // It is a Scale.
		return differences(req, ref, before, nil)
	}
	return differences(req, ref, before, versions{client.ObjectKeyFromObject(reply): reply})
}
