package testrig

import (
	"os"
	"reflect"

	"github.com/onsi/ginkgo/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// OnNewest returns table entries that need the newest controller-runtime. They run under make test-newest.
func OnNewest(entries ...ginkgo.TableEntry) []ginkgo.TableEntry {
	if os.Getenv("QUIETWATCH_TEST_NEWEST") == "" {
		return nil
	}
	return entries
}

// ReadYourWrites turns on upstream's option. It uses reflection, because controller-runtime v0.23 lacks the field.
func ReadYourWrites(opts *manager.Options) {
	opts.Client.Cache = &client.CacheOptions{}
	reflect.ValueOf(opts.Client.Cache).Elem().FieldByName("EnableReadYourWritesConsistency").
		Set(reflect.ValueOf(ptr.To(true)))
}
