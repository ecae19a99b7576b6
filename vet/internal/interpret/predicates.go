package interpret

import (
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

const upstreamPredicate = ir.Upstream + "predicate."

// combination is a predicate that a function of controller-runtime or of quietwatch has made.
type combination struct {
	known
	operator string // that function's name
	parts    []value
	site     ir.Site
}

// combine takes the parts from a variadic call.
func combine(operator string, c call) value {
	parts, ok := itemsOf(c.args[0])
	if !ok {
		parts = []value{nil}
	}
	return &combination{operator: operator, parts: parts, site: c.site}
}

func siteOf(predicate value) ir.Site {
	switch p := predicate.(type) {
	case *combination:
		return p.site
	case *record:
		return p.node.Site
	}
	return ir.Site{}
}

// builtIn carries out the calls whose meaning is known without their source.
func (m *machine) builtIn(fn *function, c call) (result value, ok bool) {
	if m.update != nil {
		if result, ok = m.update.builtIn(fn, c); ok {
			return result, true
		}
	} else if result, ok = m.setUp(fn, c); ok {
		return result, true
	}
	name, ok := strings.CutPrefix(fn.id, upstreamPredicate)
	if !ok {
		if name, ok = strings.CutPrefix(fn.id, ir.Library+"predicates."); !ok {
			return nil, false
		}
	}
	switch name {
	case "And", "Or":
		return combine(name, c), true
	case "AnyOf":
		return combine("Or", c), true
	case "Typed":
		return c.args[0], true
	case "LabelSelectorPredicate":
		return &list{items: []value{&combination{operator: name, site: c.site}, nil}}, true
	}
	switch owner, method, _ := strings.Cut(name, "."); {
	case method == "Update" && m.update != nil:
		return m.upstreamUpdate(owner, fn.receiver[0], c.args[0]), true
	case method != "" && m.update != nil:
		return nil, true
	}
	return &combination{operator: name, parts: slices.Concat(fn.receiver, c.args), site: c.site}, true
}

// upstreamUpdate is the Update method of one of controller-runtime's types.
func (m *machine) upstreamUpdate(owner string, receiver, event value) value {
	if owner == "Funcs" {
		test := m.field(receiver, "UpdateFunc", ir.Site{})
		if isNil(test) {
			return yes
		}
		return m.call(test, call{args: []value{event}})
	}
	name, comparesOneField := map[string]string{
		"GenerationChangedPredicate": "Generation", "ResourceVersionChangedPredicate": "ResourceVersion",
		"LabelChangedPredicate": "Labels", "AnnotationChangedPredicate": "Annotations",
	}[owner]
	if _, isRecord := receiver.(*record); !comparesOneField && isRecord && owner != "Predicate" {
		return nil // This is a zero Change or Scope.
	} else if !comparesOneField {
		return m.passes(receiver, event)
	}
	of := func(side string) value {
		return m.field(m.field(m.field(event, side, ir.Site{}), "ObjectMeta", ir.Site{}), name, siteOf(receiver))
	}
	return not(equal(of("ObjectOld"), of("ObjectNew")))
}

// passes is a predicate's answer to an update.
func (m *machine) passes(predicate, event value) value {
	switch p := predicate.(type) {
	case *combination:
		return m.combinationPasses(p, event)
	case *record:
		if last := len(p.node.Update) - 1; last >= 0 {
			for _, embedded := range p.node.Update[:last] {
				predicate = m.field(predicate, embedded, ir.Site{})
			}
			id := p.node.Update[last]
			method := &function{id: id, body: m.program.Funcs[id], receiver: []value{predicate}}
			return m.call(method, call{args: []value{event}})
		}
	}
	m.update.opaque = true
	return nil
}

func (m *machine) combinationPasses(p *combination, event value) value {
	switch p.operator {
	case "And", "Or":
		decisive := map[string]constant{"And": no, "Or": yes}[p.operator]
		answer := not(decisive)
		for _, part := range p.parts {
			answer = decide(decisive, answer, func() value { return m.passes(part, event) })
		}
		return answer
	case "Not":
		return not(m.passes(p.parts[0], event))
	case "NewPredicateFuncs":
		return m.call(p.parts[0], call{args: []value{m.field(event, "ObjectNew", ir.Site{})}})
	case "LifecycleOnly":
		return no
	}
	return m.rulePasses(p, event)
}

// OpenOr is an Or that passes every update, because one of its Funcs has no UpdateFunc.
type OpenOr struct{ Or, Funcs ir.Site }

// OpenOrs returns those in the filter that have another part which is meant to drop updates.
func (w *Watch) OpenOrs(f Filter) (found []OpenOr) {
	p, ok := f.predicate.(*combination)
	if !ok {
		return nil
	}
	var open *record
	drops, opaque := false, false
	for _, part := range p.parts {
		found = append(found, w.OpenOrs(Filter{predicate: part})...)
		if r, ok := part.(*record); ok && r.node.Text == upstreamPredicate+"Funcs" && isNil(r.fields["UpdateFunc"]) {
			open = r
		}
		answer := w.Ask([]Filter{{predicate: part}}, Scenario{})
		drops, opaque = drops || answer.Drops, opaque || answer.Opaque
	}
	if p.operator == "Or" && open != nil && drops && !opaque {
		found = append(found, OpenOr{Or: p.site, Funcs: open.node.Site})
	}
	return found
}
