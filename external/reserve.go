package external

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// use is one record on the objects of a kind. A cluster offers no place for state of ours, so its API reader stands
// for it: each cluster makes one of its own.
type use struct {
	cluster weak.Pointer[byte]
	kind    schema.GroupKind
	name    string // in lower case and without dashes, since such names would share their condition types
}

// uses holds each use until its cluster is garbage.
var uses sync.Map

// reserve fails if another guard or reconciler of the cluster keeps the same record.
func reserve(reader client.Reader, kind schema.GroupKind, name string) error {
	value := reflect.ValueOf(reader)
	if value.Kind() != reflect.Pointer || value.Type().Elem().Size() == 0 { // Only a fake has no identity.
		return nil
	}
	identity := (*byte)(value.UnsafePointer())
	u := use{weak.Make(identity), kind, strings.ToLower(strings.ReplaceAll(name, "-", ""))}
	switch _, taken := uses.LoadOrStore(u, true); {
	case taken && name == "":
		return fmt.Errorf("another guard or reconciler keeps its record on each %s, and the two would take each other's "+
			`resource for their own (give the newer one WithName; if they never serve the same object, pass WithName("") `+
			"instead)", kind.Kind)
	case taken:
		return fmt.Errorf("another guard or reconciler of %s has the name %q (give each a name of its own; letter case "+
			"and dashes do not tell names apart)", kind.Kind, name)
	}
	runtime.AddCleanup(identity, func(u use) { uses.Delete(u) }, u)
	return nil
}
