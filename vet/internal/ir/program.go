package ir

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go/types"

	"golang.org/x/tools/go/analysis"
)

// Analyzer makes a *[Program] of each package, and hands the helpers in it on to the packages that import it.
var Analyzer = &analysis.Analyzer{
	Name:       "quietwatchsummaries",
	Doc:        "summarizes the functions that may be part of a controller's set-up",
	Run:        run,
	FactTypes:  []analysis.Fact{&summary{}},
	ResultType: reflect.TypeFor[*Program](),
}

// Program is a package, and the helpers of the packages that it imports.
type Program struct {
	Package string
	// Roots are the package's own functions that set up a watch.
	Roots []*Func
	Funcs map[string]*Func
	// Mutated holds the IDs of package variables, and the names of fields behind a pointer, that something assigns.
	Mutated map[string]bool
}

// summary is sorted, so that a build cache sees the same bytes each time.
type summary struct {
	Funcs   []*Func
	Mutated []string
}

func (*summary) AFact() {}

func (s *summary) String() string { return fmt.Sprintf("%d functions", len(s.Funcs)) }

func run(pass *analysis.Pass) (any, error) {
	p := &Program{Package: pass.Pkg.Path(), Funcs: map[string]*Func{}, Mutated: map[string]bool{}}
	if isModelled(pass) {
		return p, nil
	}
	for _, imported := range pass.Pkg.Imports() {
		var s summary
		pass.ImportPackageFact(imported, &s)
		for _, fn := range s.Funcs {
			p.Funcs[fn.ID] = fn
		}
		for _, name := range s.Mutated {
			p.Mutated[name] = true
		}
	}
	own := newTranslator(pass, p.Mutated).declarations()
	for _, fn := range own {
		p.Funcs[fn.ID] = fn
	}
	setsUp := func(id string) bool { return p.Funcs[id] != nil && p.Funcs[id].SetsUp }
	for changed := true; changed; {
		changed = false
		for _, fn := range own {
			if !fn.SetsUp && slices.ContainsFunc(fn.Uses, setsUp) {
				fn.SetsUp, changed = true, true
			}
		}
	}
	p.Roots = slices.DeleteFunc(slices.Clone(own), func(fn *Func) bool { return !fn.SetsUp })
	if s := p.summarize(own); len(s.Funcs) > 0 {
		pass.ExportPackageFact(s)
	}
	return p, nil
}

// isModelled is true of the packages whose meaning the analyzer has built in, or does not need.
func isModelled(pass *analysis.Pass) bool {
	path := pass.Pkg.Path()
	standard := (pass.Module == nil || pass.Module.Path == "") && !strings.Contains(strings.Split(path, "/")[0], ".")
	// Another module's package matters only if it uses controller-runtime. Most of an operator's dependencies do not.
	unrelated := pass.Module != nil && pass.Module.Version != "" &&
		!slices.ContainsFunc(pass.Pkg.Imports(), func(p *types.Package) bool {
			return strings.HasPrefix(p.Path(), strings.TrimSuffix(Upstream, "/pkg/")) || strings.HasPrefix(p.Path(), Library)
		})
	return standard || IsKubernetes(path) || unrelated || path == Library+"builder" || path == Library+"predicates"
}

// summarize includes the helpers that these use, since a fact only reaches the packages that import it directly.
func (p *Program) summarize(own []*Func) *summary {
	kept := map[string]*Func{}
	var keep func(fn *Func)
	keep = func(fn *Func) {
		if fn == nil || kept[fn.ID] != nil || !fn.Helps && !fn.SetsUp {
			return
		}
		kept[fn.ID] = fn
		for _, id := range fn.Uses {
			keep(p.Funcs[id])
		}
	}
	for _, fn := range own {
		keep(fn)
	}
	return &summary{
		Funcs:   slices.SortedFunc(maps.Values(kept), func(a, b *Func) int { return cmp.Compare(a.ID, b.ID) }),
		Mutated: slices.Sorted(maps.Keys(p.Mutated)),
	}
}

// helps is true of a test, and of whatever takes or gives a predicate, an event, a builder or an object.
func helps(t types.Type) bool {
	if id := TypeID(t); slices.ContainsFunc([]string{
		Upstream + "predicate.", Upstream + "event.", Upstream + "builder.", Upstream + "source.",
		Upstream + "handler.", Upstream + "reconcile.Reconciler", Library + "builder.", Library + "predicates.",
	}, func(prefix string) bool { return strings.HasPrefix(id, prefix) }) {
		return true
	}
	if named := NamedOf(t); named != nil {
		update, _, _ := types.LookupFieldOrMethod(named, true, nil, "Update")
		method, ok := update.(*types.Func)
		if ok && method.Signature().Params().Len() == 1 {
			return TypeID(method.Signature().Params().At(0).Type()) == Upstream+"event.UpdateEvent"
		}
		if signature, ok := named.Underlying().(*types.Signature); ok {
			return isTest(signature)
		}
		return false
	}
	switch t := types.Unalias(t).(type) {
	case *types.Slice:
		return helps(t.Elem()) || TypeID(t.Elem()) == Upstream+"client.Object"
	case *types.Signature:
		for v := range t.Results().Variables() {
			if helps(v.Type()) {
				return true
			}
		}
		for v := range t.Params().Variables() {
			if helps(v.Type()) {
				return true
			}
		}
		return isTest(t)
	}
	return false
}

func isTest(t *types.Signature) bool {
	return t.Params().Len() > 0 && t.Results().Len() == 1 &&
		types.Identical(t.Results().At(0).Type(), types.Typ[types.Bool])
}
