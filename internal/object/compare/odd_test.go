package compare

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type remembering struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Status                       struct {
		Value    string `json:"value"`
		observed time.Time
	} `json:"status"`
}

func TestChangesOfATypeWithAnUnexportedTime(t *testing.T) {
	before, after := &remembering{}, &remembering{}
	after.Status.Value, after.Status.observed = "up", time.Now()
	changes, _ := Changes(before, after, 10)
	if paths := Texts(changes); !slices.Equal(paths, []string{"status.value"}) {
		t.Errorf("got %q", paths)
	}
}

type unencodable struct{ metav1.PartialObjectMetadata }

func (*unencodable) MarshalJSON() ([]byte, error) { panic("no") }

func TestATypeWhoseEncodingPanicsDiffers(t *testing.T) {
	paths, more := Changes(&unencodable{}, &unencodable{}, 10)
	if differs := Status.Differs(&unencodable{}, &unencodable{}); !differs || !more || len(paths) > 0 {
		t.Errorf("differs is %v, at %v, and more is %v", differs, paths, more)
	}
}

// Writing out the digits of these would take hours, so the test ends only if they are not written out.
func TestQuantitiesWithHugeExponents(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{"1Gi", "1e2000000000", false}, {"1e1000000000", "1e2000000000", false}, {"0", "1e2000000000", false},
		{"1e2000000000", "1e2000000000", true}, {"0e2000000000", "0", true}, {"1e3", "1k", true},
	} {
		if got := Equal(resource.MustParse(c.a), resource.MustParse(c.b)); got != c.equal {
			t.Errorf("%s and %s: equal is %v", c.a, c.b, got)
		}
	}
}
