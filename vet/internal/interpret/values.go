// Package interpret runs set-up functions on partly known values, and collects the watches that they declare. It then
// works out what each filter answers to an update: true, false or unknown.
package interpret

import (
	"fmt"
	"strconv"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

// value is one of the types in this package that embed known, or nil if nothing is known. Values are comparable, and
// equal ones are certainly the same.
type value interface{ isValue() }

type known struct{}

func (known) isValue() {}

// constant is written as in Go.
type constant string

func (constant) isValue() {}

const (
	yes  constant = "true"
	no   constant = "false"
	null constant = "nil"
)

func truth(b bool) value {
	if b {
		return yes
	}
	return no
}

// term is a value that is known only by how it derives from an event. Equal terms have deeply equal values.
type term string

func (term) isValue() {}

type record struct {
	known
	node   *ir.Node // where it was made
	fields map[string]value
}

type list struct {
	known
	items []value
}

// function is a declared one, a method with its receiver, or a closure.
type function struct {
	known
	id       string
	body     *ir.Func // nil if it is not known
	receiver []value  // of a method
	captured map[string]value
	literal  string // see ir.ReconcileLiteral
}

// kind is an API object of which only the Go type is known.
type kind struct {
	known
	id   string
	site ir.Site
}

// reconciler is a value of which only the Reconcile method is known.
type reconciler struct {
	known
	id   string
	site ir.Site
}

// itemsOf returns the elements of a list, which may be nil.
func itemsOf(v value) (items []value, ok bool) {
	if l, ok := v.(*list); ok {
		return l.items, true
	}
	return nil, v == null
}

// nth returns one result of a call.
func nth(v value, i int) value {
	if items, _ := itemsOf(v); i >= 0 && i < len(items) {
		return items[i]
	}
	return nil
}

func merge(a, b value) value {
	if a == b {
		return a
	}
	return nil
}

func not(v value) value {
	switch v {
	case yes:
		return no
	case no:
		return yes
	}
	return derive("!", v)
}

// derive returns the term for a pure operation, if all its operands are terms or constants.
func derive(operation string, operands ...value) value {
	text := "(" + operation
	for _, operand := range operands {
		switch operand.(type) {
		case term, constant:
			text += fmt.Sprintf(" %v", operand)
		default:
			return nil
		}
	}
	return term(text + ")")
}

// equal compares deeply.
func equal(a, b value) value {
	_, firstIsConstant := a.(constant)
	_, secondIsConstant := b.(constant)
	if _, isTerm := a.(term); firstIsConstant && secondIsConstant || isTerm && a == b {
		return truth(a == b)
	}
	return derive("==", a, b)
}

// identical is == for pointers and interfaces.
func identical(a, b value) value {
	if isNil(b) {
		a, b = b, a
	}
	if !isNil(a) {
		return nil
	}
	switch b.(type) {
	case constant:
		return truth(isNil(b))
	case *record, *function, *combination, *builder, part:
		return no
	}
	return derive("==", null, b)
}

func isNil(v value) bool { return v == null || v == constant(ir.NoFunc) }

func arithmetic(operator string, a, b value) value {
	x, isInt := integer(a)
	y, alsoInt := integer(b)
	if !isInt || !alsoInt {
		if _, isTerm := a.(term); isTerm && a == b {
			return map[string]value{"<": no, "<=": yes, ">": no, ">=": yes}[operator]
		}
		return derive(operator, a, b)
	}
	return map[string]value{
		"<": truth(x < y), "<=": truth(x <= y), ">": truth(x > y), ">=": truth(x >= y),
		"+": constant(strconv.Itoa(x + y)), "-": constant(strconv.Itoa(x - y)),
	}[operator]
}

func integer(v value) (int, bool) {
	text, _ := v.(constant)
	n, err := strconv.Atoi(string(text))
	return n, err == nil
}
