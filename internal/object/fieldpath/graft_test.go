package fieldpath_test

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

func pod(text string) client.Object {
	obj := &corev1.Pod{}
	utilruntime.Must(utiljson.Unmarshal([]byte(text), obj))
	return obj
}

func untyped(text string) client.Object {
	obj := &unstructured.Unstructured{}
	utilruntime.Must(utiljson.Unmarshal([]byte(text), &obj.Object))
	return obj
}

func TestGraftTakesThePathAndChangesNeitherInput(t *testing.T) {
	labels := func(s string) string { return `{"metadata":{"labels":{` + s + `}}}` }
	volumes := func(s string) string { return `{"spec":{"volumes":[` + s + `]}}` }
	peers := func(s string) string { return `{"status":{"peers":{` + s + `}}}` }
	const a, b = `{"secret":{"secretName":"a"}}`, `{"secret":{"secretName":"b"}}`
	for _, c := range []struct{ path, onto, from, want string }{
		{"spec.nodeName", `{"spec":{"nodeName":"b","hostname":"b"}}`, `{"spec":{"nodeName":"a"}}`,
			`{"spec":{"nodeName":"a","hostname":"b"}}`},
		{"metadata.labels[a]", labels(`"a":"1","b":"1"`), labels(`"b":"2"`), labels(`"b":"1"`)},
		{"metadata.labels[a]", `{"metadata":{}}`, labels(`"a":"1","b":"2"`), labels(`"a":"1"`)},
		{"spec.volumes[*]", volumes(b + "," + b), volumes(a), volumes(a)},
		{"spec.volumes[*].secret.secretName", volumes(b + "," + b), volumes(a), volumes(a + "," + b)},
		{"spec.volumes[*].secret.secretName", volumes(b), volumes(`{}`), volumes(b)},
		{"status.peers[*].seen", peers(`"a":{"seen":2},"new":{"seen":2}`), peers(`"a":{"seen":1}`),
			peers(`"a":{"seen":1},"new":{"seen":2}`)},
	} {
		for _, decode := range []func(string) client.Object{pod, untyped} {
			onto, from := decode(c.onto), decode(c.from)
			got := fieldpath.Graft(onto, from, fieldpath.MustParse(c.path)...)
			if !reflect.DeepEqual(got, decode(c.want)) {
				t.Errorf("%s onto %s: got %v, want %s", c.path, c.onto, got, c.want)
			}
			if !reflect.DeepEqual(onto, decode(c.onto)) || !reflect.DeepEqual(from, decode(c.from)) {
				t.Errorf("%s: an input of type %T was changed", c.path, onto)
			}
		}
	}
}
