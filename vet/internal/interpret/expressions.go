package interpret

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

func (f *frame) evalAll(nodes []ir.Node, s *state) []value {
	values := make([]value, len(nodes))
	for i := range nodes {
		values[i] = f.eval(&nodes[i], s)
	}
	return values
}

func (f *frame) eval(n *ir.Node, s *state) value {
	switch n.Op {
	case ir.Const:
		return constant(n.Text)
	case ir.Local:
		return s.vars[n.Text]
	case ir.Global:
		return f.global(n.Text)
	case ir.Closure:
		return f.closure(n, s)
	case ir.Binary:
		return f.binary(n, s)
	case ir.Call:
		return f.callAt(n, s)
	case ir.Record:
		r := &record{node: n, fields: map[string]value{}}
		for i := range n.Kids {
			r.fields[n.Kids[i].Text] = f.eval(&n.Kids[i].Kids[0], s)
		}
		return r
	}
	return f.operate(n, f.evalAll(n.Kids, s))
}

func (m *machine) operate(n *ir.Node, operands []value) value {
	switch n.Op {
	case ir.FuncRef, ir.Method:
		return &function{id: n.Text, body: m.program.Funcs[n.Text], receiver: operands}
	case ir.Field:
		return m.field(operands[0], n.Text, n.Site)
	case ir.Pointer:
		return m.shared(operands[0])
	case ir.List:
		return &list{items: operands}
	case ir.Append:
		first, ok := itemsOf(operands[0])
		if second, alsoOK := itemsOf(operands[1]); ok && alsoOK {
			return &list{items: slices.Concat(first, second)}
		}
	case ir.Len:
		if items, ok := itemsOf(operands[0]); ok {
			return constant(strconv.Itoa(len(items)))
		}
		return derive("len", operands[0])
	case ir.Index:
		if i, ok := integer(operands[1]); ok && nth(operands[0], i) != nil {
			return nth(operands[0], i)
		}
		return derive("[]", operands...)
	case ir.Lookup:
		found := derive("has", operands...)
		if key, ok := operands[1].(term); ok && strings.HasPrefix(string(key), fmt.Sprintf("(key %v ", operands[0])) {
			found = yes // The key comes from a range over an equal map.
		}
		return &list{items: []value{derive("[]", operands...), found}}
	case ir.Assert:
		return m.assert(operands[0], n.Text)
	case ir.Object:
		if _, ofEvent := operands[0].(part); ofEvent || operands[0] == null {
			return operands[0]
		}
		return kind{id: n.Text, site: n.Site}
	case ir.Builder:
		if operands[0] == nil {
			return m.foreignBuilder()
		}
		return operands[0]
	case ir.Reconciler:
		return reconciler{id: n.Text, site: n.Site}
	case ir.Not:
		return not(operands[0])
	}
	return nil
}

func (m *machine) field(of value, name string, site ir.Site) value {
	switch of := of.(type) {
	case *record:
		return of.fields[name]
	case part:
		return m.update.field(of, name, site)
	case term:
		return derive("."+name, of)
	}
	return nil
}

// shared forgets the fields that other code may set through a pointer, as a decoder does.
func (m *machine) shared(v value) value {
	old, ok := v.(*record)
	if !ok {
		isData := func(v value) bool {
			_, isConstant := v.(constant)
			return isConstant && v != constant(ir.NoFunc)
		}
		if items, isList := itemsOf(v); isData(v) || isList && (len(items) == 0 || isData(items[0])) {
			return nil
		}
		return v
	}
	r := &record{node: old.node, fields: map[string]value{}}
	for name, field := range old.fields {
		if !m.program.Mutated[name] {
			r.fields[name] = m.shared(field)
		}
	}
	return r
}

func (m *machine) global(id string) value {
	if option, ok := builtInVariable(id); ok {
		return option
	}
	// A filter remembers the call that led to it, so two calls must not share one value.
	key := id + " " + m.localSite().Text
	v, done := m.globals[key]
	if initial := m.program.Funcs[id]; !done && initial != nil && !m.program.Mutated[id] {
		m.globals[key] = nil
		v = m.run(&function{body: initial}, nil, nil)
		m.globals[key] = v
	}
	return v
}

// closure also runs a function that sets up a watch, since whoever gets it will call it.
func (f *frame) closure(n *ir.Node, s *state) value {
	fn := &function{body: n.Func, captured: maps.Clone(s.vars), literal: n.Text}
	if f.update == nil && f.setsUp(n.Func) {
		f.run(fn, nil, f.branch(s).branches)
	}
	return fn
}

func (m *machine) setsUp(fn *ir.Func) bool {
	return fn.SetsUp || slices.ContainsFunc(fn.Uses, func(id string) bool {
		return m.program.Funcs[id] != nil && m.program.Funcs[id].SetsUp
	})
}

func (f *frame) binary(n *ir.Node, s *state) value {
	first := f.eval(&n.Kids[0], s)
	second := func() value { return f.eval(&n.Kids[1], s) }
	switch n.Text {
	case "&&":
		return decide(no, first, second)
	case "||":
		return decide(yes, first, second)
	case "==":
		return equal(first, second())
	case "is":
		return identical(first, second())
	}
	return arithmetic(n.Text, first, second())
}

// decide is && if decisive is false, and || if it is true.
func decide(decisive constant, first value, second func() value) value {
	if first == decisive {
		return first
	}
	switch other := second(); {
	case other == decisive || first == not(decisive):
		return other
	case other == not(decisive):
		return first
	default:
		return derive("unless "+string(decisive), first, other)
	}
}

func (f *frame) callAt(n *ir.Node, s *state) value {
	operands := f.evalAll(n.Kids, s)
	// A builder from an unknown call is known by the variable that holds it.
	if method := &n.Kids[0]; method.Op == ir.Method && isBuilderMethod(method.Text) {
		if fn := operands[0].(*function); fn.receiver[0] == nil {
			if fn.receiver[0] = f.foreignBuilder(); method.Kids[0].Op == ir.Local {
				s.vars[method.Kids[0].Text] = fn.receiver[0]
			}
		}
	}
	if n.Site.Package == f.program.Package {
		f.local = append(f.local, n.Site)
		defer func() { f.local = f.local[:len(f.local)-1] }()
	}
	return f.call(operands[0], call{args: operands[1:], site: n.Site, branches: s.branches})
}

// call is the circumstances of one.
type call struct {
	args     []value
	site     ir.Site
	branches []int
}

func (m *machine) call(callee value, c call) value {
	fn, ok := callee.(*function)
	if !ok {
		return m.unknownCall(c.args)
	}
	if result, ok := m.builtIn(fn, c); ok {
		return result
	}
	if fn.body != nil && (fn.id == "" || fn.body.Helps || fn.body.SetsUp || m.update != nil) {
		return m.run(fn, c.args, c.branches)
	}
	return m.unknownCall(c.args)
}

func (m *machine) unknownCall(args []value) value {
	if m.update != nil && slices.Contains(args, value(m.update.event)) {
		m.update.opaque = true
	}
	escape(args...)
	return nil
}
