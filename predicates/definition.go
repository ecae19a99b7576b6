package predicates

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
)

// definition is what a Change and a Scope share: a name, a validation, and passing an event that cannot be evaluated.
type definition struct {
	name  string
	check func(client.Object) error // nil if any object will do

	valid  sync.Map // reflect.Type to bool
	panics recovery.Guard
}

func (d *definition) validate(obj client.Object) error {
	if object.IsNil(obj) {
		return errors.New("the object is nil (pass an empty object of the watched kind)")
	}
	if d.check == nil {
		return nil
	}
	return d.check(obj)
}

// judge returns the verdict. It returns true if obj is nil, the definition is invalid for it, or verdict panics.
func (d *definition) judge(obj client.Object, verdict func() bool) bool {
	if object.IsNil(obj) || !d.fits(obj) {
		return true
	}
	pass := true
	_ = d.panics.Run(d.name, func() { pass = verdict() })
	return pass
}

func (d *definition) fits(obj client.Object) bool {
	if d.check == nil {
		return true
	}
	if valid, ok := d.valid.Load(reflect.TypeOf(obj)); ok {
		return valid.(bool)
	}
	err := d.check(obj)
	if _, known := d.valid.LoadOrStore(reflect.TypeOf(obj), err == nil); err != nil && !known {
		log.Log.WithName("quietwatch").Error(err, "The rule is not valid for this type of object, so it passes every event",
			"rule", d.name)
	}
	return err == nil
}

// call formats a constructor's name and arguments as Go code.
func call[K ~string](name string, args ...K) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = fmt.Sprintf("%q", arg)
	}
	return name + "(" + strings.Join(quoted, ", ") + ")"
}

// takes checks a user's function against the watched type.
func takes[T client.Object](name string, missing bool) func(client.Object) error {
	return func(obj client.Object) error {
		if missing {
			return fmt.Errorf("%s: its function is nil (pass a function)", name)
		}
		if err := object.Is[T](obj); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
}

func always(err error) func(client.Object) error {
	return func(client.Object) error { return err }
}

func all(checks ...func(client.Object) error) func(client.Object) error {
	return func(obj client.Object) error {
		errs := make([]error, len(checks))
		for i, check := range checks {
			errs[i] = check(obj)
		}
		return errors.Join(errs...)
	}
}
