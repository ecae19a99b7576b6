// Package recovery keeps a panic in a user's function from ending the process on an informer's goroutine.
package recovery

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ErrPanic marks the errors of [Guard.Run], which it has logged already.
var ErrPanic = errors.New("panic")

// Guard logs the first panic of one function. The zero value works.
type Guard struct{ once sync.Once }

// Run calls f and returns its panic, if any, as an error. The argument what identifies f in the log.
func (g *Guard) Run(what string, f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = describe(r)
			g.once.Do(func() {
				log.Log.WithName("quietwatch").Error(err, "A function panicked, so the controller is woken to be safe. "+
					"This is logged once", "function", what, "stack", string(debug.Stack()))
			})
		}
	}()
	f()
	return nil
}

// describe leaves out a value that the user's code chose, which may quote a Secret.
func describe(r any) error {
	if fault, ok := r.(runtime.Error); ok {
		return fmt.Errorf("%w: %w", ErrPanic, fault)
	}
	return fmt.Errorf("%w with a value of type %T", ErrPanic, r)
}
