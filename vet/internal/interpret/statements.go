package interpret

import (
	"maps"
	"slices"
	"strconv"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

// These bound the work on one set-up function. Beyond them, a call's result is unknown.
const (
	maxDepth = 16
	maxCalls = 20_000
)

// machine runs one root function.
type machine struct {
	program *ir.Program
	depth   int
	calls   int
	fresh   int       // the last number that was given out, for a branch or a term
	local   []ir.Site // the calls under way, as far as they are in the package under analysis

	builders []*builder
	globals  map[string]value
	update   *update // the event that a filter is being asked about, if any
}

// state is what is known at one point of a function. Nil is a point that is not reached.
type state struct {
	vars map[string]value
	// branches are the unknown conditions under which this point is reached.
	branches []int
}

type frame struct {
	*machine
	results           []value
	breaks, continues []*state
}

func (m *machine) number() int {
	m.fresh++
	return m.fresh
}

func (m *machine) branch(s *state) *state {
	return &state{vars: maps.Clone(s.vars), branches: append(slices.Clip(s.branches), m.number())}
}

// join keeps what all the states that are reached agree on.
func join(branches []int, states ...*state) (joined *state) {
	for _, s := range states {
		switch {
		case s == nil:
		case joined == nil:
			joined = s
		default:
			maps.DeleteFunc(joined.vars, func(name string, v value) bool { return s.vars[name] != v })
			joined.branches = branches
		}
	}
	return joined
}

func (m *machine) run(fn *function, args []value, branches []int) value {
	if m.calls++; m.depth >= maxDepth || m.calls > maxCalls {
		return m.unknownCall(args)
	}
	m.depth++
	defer func() { m.depth-- }()
	s := &state{vars: map[string]value{}, branches: branches}
	maps.Copy(s.vars, fn.captured)
	for i, arg := range slices.Concat(fn.receiver, args) {
		if i < len(fn.body.Params) {
			s.vars[fn.body.Params[i]] = arg
		}
	}
	f := &frame{machine: m}
	if f.exec(&fn.body.Body, s); len(f.results) == 0 {
		return nil
	}
	result := f.results[0]
	for _, other := range f.results[1:] {
		result = mergeResults(result, other)
	}
	return result
}

// mergeResults merges several results one by one.
func mergeResults(a, b value) value {
	first, isList := a.(*list)
	second, alsoList := b.(*list)
	if !isList || !alsoList || len(first.items) != len(second.items) {
		return merge(a, b)
	}
	merged := &list{}
	for i, item := range first.items {
		merged.items = append(merged.items, merge(item, second.items[i]))
	}
	return merged
}

// exec returns the state after the statement.
func (f *frame) exec(n *ir.Node, s *state) *state {
	switch n.Op {
	case ir.Block:
		for i := 0; i < len(n.Kids) && s != nil; i++ {
			s = f.exec(&n.Kids[i], s)
		}
	case ir.Assign:
		targets, values := n.Kids[0].Kids, f.evalAll(n.Kids[1:], s)
		for i := range targets {
			if len(values) == len(targets) {
				f.assign(&targets[i], values[i], s)
			} else {
				f.assign(&targets[i], nth(values[0], i), s)
			}
		}
	case ir.Return:
		if results := f.evalAll(n.Kids, s); len(results) == 1 {
			f.results = append(f.results, results[0])
		} else {
			f.results = append(f.results, &list{items: results})
		}
		return nil
	case ir.If:
		return f.either(n, s)
	case ir.Loop:
		return f.loop(n, s)
	case ir.Breakable:
		outer, branches := f.breaks, s.branches
		defer func() { f.breaks = outer }()
		f.breaks = nil
		after := f.exec(&n.Kids[0], s)
		return join(append(slices.Clip(branches), f.number()), append(f.breaks, after)...)
	case ir.Break:
		f.breaks = append(f.breaks, s)
		return nil
	case ir.Continue:
		f.continues = append(f.continues, s)
		return nil
	case ir.Panic:
		return nil
	default:
		f.eval(n, s)
	}
	return s
}

func (f *frame) assign(target *ir.Node, v value, s *state) {
	switch target.Op {
	case ir.Local:
		s.vars[target.Text] = v
	case ir.Field:
		changed := &record{node: &ir.Node{}, fields: map[string]value{}}
		if old, ok := f.eval(&target.Kids[0], s).(*record); ok {
			changed.node, changed.fields = old.node, maps.Clone(old.fields)
		}
		changed.fields[target.Text] = v
		f.assign(&target.Kids[0], changed, s)
	default:
		escape(v)
	}
}

func (f *frame) either(n *ir.Node, s *state) *state {
	switch f.eval(&n.Kids[0], s) {
	case yes:
		return f.exec(&n.Kids[1], s)
	case no:
		return f.exec(&n.Kids[2], s)
	}
	exits := func() int { return len(f.results) + len(f.breaks) + len(f.continues) }
	before, branches := exits(), s.branches
	then, otherwise := f.exec(&n.Kids[1], f.branch(s)), f.exec(&n.Kids[2], f.branch(s))
	if exits() != before { // What follows is reached only under some condition. A branch that fails does not count.
		branches = append(slices.Clip(branches), f.number())
	}
	joined := join(branches, then, otherwise)
	if joined != nil {
		joined.branches = branches
	}
	return joined
}

// loop unrolls a known list. Any other loop runs once, for an unknown element and with unknown variables.
func (f *frame) loop(n *ir.Node, s *state) *state {
	breaks, continues := f.breaks, f.continues
	defer func() { f.breaks, f.continues = breaks, continues }()
	f.breaks = nil
	once := func(s *state, key, element value) *state {
		f.assign(&n.Kids[1], key, s)
		f.assign(&n.Kids[2], element, s)
		branches := s.branches
		f.continues = nil
		after := f.exec(&n.Kids[3], s)
		return join(branches, append(f.continues, after)...)
	}

	collection, branches := f.eval(&n.Kids[0], s), s.branches
	if items, ok := itemsOf(collection); ok {
		for i := 0; i < len(items) && s != nil; i++ {
			s = once(s, constant(strconv.Itoa(i)), items[i])
		}
		return join(branches, append(f.breaks, s)...)
	}
	for _, assigned := range n.Kids[4].Kids {
		if _, isBuilder := s.vars[assigned.Text].(*builder); !isBuilder { // A builder's methods return that builder.
			delete(s.vars, assigned.Text)
		}
	}
	key, returns := derive("key", collection, constant(strconv.Itoa(f.number()))), len(f.results)
	after := once(f.branch(s), key, derive("[]", collection, key))
	if len(f.results) > returns {
		branches = append(slices.Clip(branches), f.number())
	}
	s.branches = branches
	return join(branches, append([]*state{s, after}, f.breaks...)...)
}
