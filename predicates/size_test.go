package predicates_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	. "github.com/quietwatch/quietwatch/predicates"
)

// largeShapes build objects that share no memory, and that hold the one byte of last at their far end.
var largeShapes = []struct {
	name  string
	size  int
	build func(size int, last byte) client.Object
}{
	{"Secret of 1 MiB", 1 << 20, secretOfBytes},
	{"unstructured Secret of 1 MiB", 1 << 20, unstructuredFrom(secretOfBytes)},
	{"10000 keys", 10000, widgetOfKeys},
	{"unstructured 10000 keys", 10000, unstructuredFrom(widgetOfKeys)},
	{"1000 deep", 1000, nestedObject},
}

func secretOfBytes(size int, last byte) client.Object {
	return &corev1.Secret{Data: map[string][]byte{"blob": append(bytes.Repeat([]byte{'x'}, size-1), last)}}
}

func widgetOfKeys(size int, last byte) client.Object {
	flags := map[string]string{"last": strings.Repeat(string(last), 2)}
	for i := range size - 1 {
		flags[fmt.Sprintf("flag-%05d", i)] = fmt.Sprintf("value-%05d", i)
	}
	return &testapi.Widget{Spec: testapi.Spec{Flags: flags}}
}

func nestedObject(depth int, last byte) client.Object {
	content := map[string]any{"last": string(last)}
	for range depth - 1 {
		content = map[string]any{"spec": content}
	}
	return &unstructured.Unstructured{Object: content}
}

func unstructuredFrom(build func(int, byte) client.Object) func(int, byte) client.Object {
	return func(size int, last byte) client.Object {
		return &unstructured.Unstructured{Object: compare.JSON(build(size, last))}
	}
}

// BenchmarkSize times a large object beside one of a tenth of its size. A cost in proportion is 10 times as long,
// and a quadratic one 100. Each case must read the whole object: the rules find no change, and Changes finds the last.
func BenchmarkSize(b *testing.B) {
	drops := func(rule predicate.Predicate) func(before, after client.Object) bool {
		return func(before, after client.Object) bool { return !passes(rule, before, after) }
	}
	for _, subject := range []struct {
		name  string
		last  byte
		right func(before, after client.Object) bool
	}{
		{"DesiredStateChanged", 'a', drops(DesiredStateChanged())},
		{"AnythingChanged", 'a', drops(AnythingChanged())},
		{"Changes", 'b', func(before, after client.Object) bool {
			paths, more := compare.Changes(before, after, 10)
			return len(paths) == 1 && !more
		}},
	} {
		for _, shape := range largeShapes {
			b.Run(subject.name+"/"+shape.name, func(b *testing.B) {
				inPieces := func(count int) func() {
					var updates [][2]client.Object
					for range count {
						before, after := shape.build(shape.size/count, 'a'), shape.build(shape.size/count, subject.last)
						before.SetResourceVersion("1")
						after.SetResourceVersion("2")
						updates = append(updates, [2]client.Object{before, after})
					}
					return func() {
						for _, update := range updates {
							if !subject.right(update[0], update[1]) {
								b.Fatalf("the verdict at size %d is wrong", shape.size/count)
							}
						}
					}
				}
				// Ten small objects fill the CPU's cache, and outlast a time slice, as one large one does.
				times := testcache.Race(b, inPieces(1), inPieces(10))
				whole, tenth := times[0], times[1]/10
				b.ReportMetric(whole, "ns/op")
				b.ReportMetric(tenth, "tenth-ns/op")
				b.ReportMetric(whole/tenth, "times-as-long")
			})
		}
	}
}
