package interpret

import (
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

// Watch is one watch of a controller.
type Watch struct {
	known
	// Type is the ID of the watched Go type, or "" if that is not known.
	Type string
	// Site is where it is declared. Local is the same, or the call in the package under analysis that leads there.
	Site, Local ir.Site
	// Own are its predicates, and EventFilters those of its controller that certainly apply. All must pass.
	Own, EventFilters []Filter
	// IgnoresUpdates says that its handler does nothing for an update.
	IgnoresUpdates bool

	machine      *machine
	controller   *builder
	primary      bool // it is For
	enqueuesSelf bool // its handler is EnqueueRequestForObject
	typeSite     ir.Site
	onlyMetadata bool
	branches     []int
}

// Filter is a predicate, and the call that gave it to a watch or a controller.
type Filter struct {
	Site, Local ir.Site
	// Rule says that it is the When of quietwatch's builder.
	Rule bool

	predicate value
	branches  []int
}

// builder stands for the controller too.
type builder struct {
	known
	watches   []*Watch
	sources   []*Watch // the event filters do not apply to these
	filters   []Filter
	endings   int   // the calls of Complete and Build
	completed []int // the branches that all of those are under

	reconciler   value
	incomplete   bool // something out of sight may wake it
	observesOnly bool
}

// option is one of a watch.
type option struct {
	known
	filters      []Filter
	replaces     bool // an earlier option's predicates
	onlyMetadata bool
}

// source is a source.Kind of controller-runtime v0.17, which gets its handler and predicates later.
type source struct {
	known
	object value
}

// Watches returns the watches that the program's own functions declare. A watch may be listed more than once.
func Watches(program *ir.Program) (watches []*Watch) {
	for _, root := range program.Roots {
		m := &machine{program: program, globals: map[string]value{}}
		m.run(&function{body: root}, nil, nil)
		for _, b := range m.builders {
			for _, w := range b.watches {
				b.applyFilters(w)
				watches = append(watches, w)
			}
		}
	}
	return watches
}

// applyFilters leaves out a filter that is added only under some condition. More filters can only drop more.
func (b *builder) applyFilters(w *Watch) {
	uncertain := func(branch int) bool {
		return !slices.Contains(w.branches, branch) && !slices.Contains(b.completed, branch)
	}
	for _, f := range b.filters {
		if !slices.ContainsFunc(f.branches, uncertain) {
			w.EventFilters = append(w.EventFilters, f)
		}
	}
}

// From reports whether this package has a part in the watch. If not, the watch is judged where it is declared.
func (w *Watch) From(pkg string) bool {
	return w.Site.Package == pkg || w.typeSite.Package == pkg ||
		slices.ContainsFunc(slices.Concat(w.Own, w.EventFilters), func(f Filter) bool {
			return f.Site.Package == pkg || f.Local != w.Local || siteOf(f.predicate).Package == pkg
		})
}

func (m *machine) newBuilder() *builder {
	m.builders = append(m.builders, &builder{})
	return m.builders[len(m.builders)-1]
}

// foreignBuilder makes a builder that code out of sight has made.
func (m *machine) foreignBuilder() *builder {
	b := m.newBuilder()
	b.incomplete = true
	return b
}

func builderName(id string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(id, ir.Upstream+"builder."); ok {
		return name, true
	}
	return strings.CutPrefix(id, ir.Library+"builder.")
}

func isBuilderMethod(id string) bool {
	name, ok := builderName(id)
	return ok && strings.HasPrefix(name, "Builder.")
}

func builtInVariable(id string) (value, bool) {
	if id == "sigs.k8s.io/controller-runtime.NewControllerManagedBy" {
		return &function{id: ir.Upstream + "builder.ControllerManagedBy"}, true
	}
	name, ok := builderName(id)
	return &option{onlyMetadata: name == "OnlyMetadata"}, ok
}

// setUp carries out a call that declares part of a controller.
func (m *machine) setUp(fn *function, c call) (result value, ok bool) {
	name, ok := builderName(fn.id)
	if method, isMethod := strings.CutPrefix(name, "Builder."); ok && isMethod {
		return m.builderMethod(fn.receiver[0], method, c), true
	}
	switch last := len(c.args) - 1; {
	case !ok:
		return m.withoutBuilder(fn, c)
	case name == "Source":
		w := m.watch(m.newBuilder(), c.args[1], c)
		w.apply(c.args[last])
		return w, true
	case name == "ControllerManagedBy":
		return m.newBuilder(), true
	case name == "WithPredicates":
		return &option{filters: m.filters(c.args[0], c), replaces: true}, true
	case name == "When":
		return &option{filters: m.filters(&list{items: []value{combine("Or", c)}}, c)}, true
	case strings.HasPrefix(fn.id, ir.Library):
		return &option{}, true
	}
	return nil, true
}

func (m *machine) builderMethod(receiver value, method string, c call) value {
	b, ok := receiver.(*builder)
	if !ok {
		b = m.foreignBuilder()
	}
	switch last := len(c.args) - 1; method {
	case "For", "Owns", "Watches", "WatchesMetadata", "WatchesReferenced":
		w := m.watch(b, c.args[0], c)
		w.primary, w.onlyMetadata = method == "For", w.onlyMetadata || method == "WatchesMetadata"
		w.apply(c.args[last])
	case "WatchesRawSource": // In v0.17 it takes options, and event filters apply.
		if src, ok := c.args[0].(*source); ok {
			m.watch(b, src.object, c).apply(c.args[last])
		} else {
			b.addSource(c.args[0])
		}
	case "WatchesReads":
		b.incomplete = true
	case "ObserveOnly":
		b.observesOnly = true
	case "WithEventFilter":
		b.filters = append(b.filters, m.filters(&list{items: c.args}, c)...)
	case "Complete", "Build":
		if b.endings++; b.endings == 1 {
			b.completed, b.reconciler = slices.Clone(c.branches), c.args[0]
		}
		b.reconciler = merge(b.reconciler, c.args[0])
		b.completed = slices.DeleteFunc(b.completed, func(branch int) bool { return !slices.Contains(c.branches, branch) })
		if method == "Complete" {
			return nil
		}
		return &list{items: []value{b, nil}}
	}
	return b
}

func (m *machine) watch(b *builder, object value, c call) *Watch {
	watched, _ := object.(kind)
	w := &Watch{
		Type: watched.id, Site: c.site, Local: m.localSite(),
		machine: m, controller: b, typeSite: watched.site, branches: c.branches,
	}
	for _, arg := range c.args {
		if handler, ok := arg.(*record); ok {
			w.IgnoresUpdates = w.IgnoresUpdates || m.ignoresUpdates(handler)
			w.enqueuesSelf = w.enqueuesSelf || handler.node.Text == ir.Upstream+"handler.EnqueueRequestForObject"
		}
	}
	if w.Type == partialObject { // Its kind is set at run time.
		w.Type, w.onlyMetadata = "", true
	}
	b.watches = append(b.watches, w)
	return w
}

// ignoresUpdates is also true of a handler.Funcs whose UpdateFunc is not known.
func (m *machine) ignoresUpdates(handler *record) bool {
	if handler.node.Text == ir.Upstream+"handler.Funcs" {
		_, handles := handler.fields["UpdateFunc"].(*function)
		return !handles
	}
	if path := handler.node.Update; len(path) > 0 && m.program.Funcs[path[len(path)-1]] != nil {
		return isEmpty(m.program.Funcs[path[len(path)-1]].Body)
	}
	return false
}

func isEmpty(n ir.Node) bool {
	return n.Op == ir.Block && !slices.ContainsFunc(n.Kids, func(kid ir.Node) bool { return !isEmpty(kid) })
}

func (m *machine) localSite() ir.Site {
	if len(m.local) == 0 {
		return ir.Site{}
	}
	return m.local[len(m.local)-1]
}

func (m *machine) filters(predicates value, c call) (filters []Filter) {
	items, ok := itemsOf(predicates)
	if !ok {
		items = []value{nil}
	}
	for _, p := range items {
		filters = append(filters, Filter{Site: c.site, Local: m.localSite(), predicate: p, branches: c.branches})
	}
	return filters
}

// apply takes an unknown option for one that replaces the predicates with unknown ones.
func (w *Watch) apply(options value) {
	items, ok := itemsOf(options)
	if !ok {
		items = []value{nil}
	}
	var rules []Filter
	for _, item := range items {
		switch o, ok := item.(*option); {
		case !ok:
			w.Own = []Filter{{Site: w.Site}}
		case o.replaces:
			w.Own = o.filters
		default:
			w.onlyMetadata, rules = w.onlyMetadata || o.onlyMetadata, append(rules, o.filters...)
		}
	}
	if len(rules) > 0 { // If When is given twice, either may pass.
		either := &combination{operator: "Or", site: rules[0].Site}
		for _, rule := range rules {
			either.parts = append(either.parts, rule.predicate)
		}
		rules[0].predicate, rules[0].Rule = either, true
		w.Own = append(slices.Clip(w.Own), rules[0])
	}
}
