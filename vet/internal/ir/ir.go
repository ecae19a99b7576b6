// Package ir translates Go functions into a small tree that can be stored as a fact. So a filter can be worked out in
// another package than the one that declares it. Whatever the tree cannot express becomes [Unknown].
package ir

import (
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go/types"
)

// Op is the kind of a [Node].
type Op uint8

// The comments say what a node's Text and Kids are.
const (
	Unknown    Op = iota // Kids are evaluated, and their values dropped
	Const                // the value as in Go, or "nil"
	Local                // the variable
	Global               // the ID of a package's variable
	FuncRef              // the ID of a function
	Method               // the ID of a method; its receiver
	Closure              // see ReconcileLiteral and Node.Func
	Call                 // the function, then its arguments, with the variadic ones in a List
	Field                // the name; the struct
	Record               // the type's ID; for each field a Field with its value. See also Node.Update
	Pointer              // a Record
	List                 // the elements
	Append               // two lists
	Len                  // the operand
	Index                // the collection and the key
	Lookup               // as Index, with a second result
	Assert               // the type's ID, or "" if that is not known; the operand. It has two results
	Object               // the ID of an API type; a value of that static type
	Builder              // a parameter that holds a builder, even if the caller is not known
	Reconciler           // the ID of a Reconcile method; its receiver
	Not                  // the operand
	Binary               // the operator; the operands. "is" compares pointers or other values that are not basic

	Block     // the statements
	Assign    // a List of targets, then the values
	Return    // the results
	If        // the condition and the two branches
	Loop      // the collection or Unknown, the key, the value, the body, and a List of the variables that it assigns
	Breakable // the body of a switch
	Break
	Continue
	Panic
)

const (
	// AnyObject is the Text of an Assert that every API object passes.
	AnyObject = "object"
	// NoFunc is the Text of a Const that is a function which was never set.
	NoFunc = "no function"
)

// Node is an expression or a statement.
type Node struct {
	Op   Op
	Text string
	Kids []Node
	Site Site  // of a Call, a Record, a Field, an Object or a Reconciler
	Func *Func // of a Closure
	// Update is a Record's method of that name: the embedded fields that lead to it, and then its ID.
	Update []string
}

// Site is a place in the source.
type Site struct {
	Package string
	Text    string // such as controllers/app.go:12
	Ignored bool   // its line has a nolint comment

	pos token.Pos
}

// Position returns the Text of a site.
func Position(files *token.FileSet, pos token.Pos) string {
	at := files.Position(pos)
	return filepath.Base(filepath.Dir(at.Filename)) + "/" + filepath.Base(at.Filename) + ":" + strconv.Itoa(at.Line)
}

// Pos is valid only in the pass over the site's own package.
func (s Site) Pos() token.Pos { return s.pos }

// Func is a function, or the initial value of a package's variable.
type Func struct {
	ID     string
	Params []string // the receiver comes first
	Body   Node
	// SetsUp says that it declares a watch, or refers to a function that does.
	SetsUp bool
	// Helps says that its signature makes it a likely part of a filter or of a set-up.
	Helps bool
	Uses  []string // the IDs that it refers to
}

// These are the prefixes of the IDs that the analyzer knows.
const (
	Upstream = "sigs.k8s.io/controller-runtime/pkg/"
	Library  = "github.com/quietwatch/quietwatch/"
)

// IsKubernetes is true of the packages of Kubernetes and controller-runtime whose meaning is built in.
func IsKubernetes(path string) bool {
	return slices.ContainsFunc([]string{"k8s.io/api/", "k8s.io/apimachinery/", "k8s.io/client-go/", Upstream},
		func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// IDOf names a package's function, method, variable or type. The typed and untyped forms of an upstream name are one.
func IDOf(obj types.Object) string {
	if obj.Pkg() == nil {
		return obj.Name()
	}
	name := obj.Name()
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		if named := NamedOf(fn.Signature().Recv().Type()); named != nil {
			name = named.Obj().Name() + "." + name
		} else {
			name = "interface." + name
		}
	}
	if strings.HasPrefix(obj.Pkg().Path(), Upstream) {
		name = strings.ReplaceAll(name, "Typed", "")
	}
	return obj.Pkg().Path() + "." + name
}

// NamedOf looks through aliases and one pointer. It returns nil for a type without a name.
func NamedOf(t types.Type) *types.Named {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

// TypeID is the ID of a named type or of a pointer to one, and "" for another type.
func TypeID(t types.Type) string {
	if named := NamedOf(t); named != nil {
		return IDOf(named.Obj())
	}
	return ""
}

func is[T types.Type](t types.Type) bool {
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(T)
	return ok
}

func isBuilder(t types.Type) bool {
	return TypeID(t) == Upstream+"builder.Builder" || TypeID(t) == Library+"builder.Builder"
}

// IsAPIObject is true of a pointer to a struct that embeds ObjectMeta.
func IsAPIObject(t types.Type) bool {
	if !is[*types.Pointer](t) || NamedOf(t) == nil {
		return false
	}
	fields, _ := NamedOf(t).Underlying().(*types.Struct)
	for i := 0; fields != nil && i < fields.NumFields(); i++ {
		if fields.Field(i).Embedded() && fields.Field(i).Name() == "ObjectMeta" {
			return true
		}
	}
	return false
}
