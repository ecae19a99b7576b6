// Package effects notes what each function does with API objects: the kinds that it fetches, the fields of a status
// that it reads, and whose status it writes. The effects of a function include those of all that it calls statically.
package effects

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

// Analyzer makes an *[Index] of each package.
var Analyzer = &analysis.Analyzer{
	Name:       "quietwatcheffects",
	Doc:        "summarizes which kinds each function fetches, and which fields of a status it reads and writes",
	Run:        run,
	FactTypes:  []analysis.Fact{new(summary), new(subresource)},
	ResultType: reflect.TypeFor[*Index](),
}

// Verb is what a function does with a kind.
type Verb uint8

const (
	fetches Verb = iota
	stores       // it sends the status to the API server, or gives the object to code that may do so
	reads        // with no Field, it copies the whole status
	assigns      // with no Field, it replaces the whole status
	takes        // it uses the status as a value, as in isReady(job.Status)
	peeks        // it reads a field of such a value
)

// Effect is one thing that a function does.
type Effect struct {
	Verb Verb
	// Kind is the ID of the object's Go type. It is "" if only the function's caller knows the kind.
	Kind string
	// Field is a field of the status as Go names it, and Path is the same in JSON, such as status.phase.
	Field, Path string
	Site        string // of a read
}

// summary is sorted, so that a build cache sees the same bytes each time.
type summary struct{ Effects []Effect }

func (*summary) AFact() {}

func (s *summary) String() string { return fmt.Sprintf("%d effects", len(s.Effects)) }

// subresource marks a custom resource whose status has an endpoint of its own.
type subresource struct{}

func (*subresource) AFact() {}

func (*subresource) String() string { return "status subresource" }

// Index has the facts about a package and about all that it imports.
type Index struct {
	pass     *analysis.Pass
	literals map[string][]Effect
}

// HasStatusSubresource reports whether a marker for controller-gen says so of the type.
func (x *Index) HasStatusSubresource(kind string) bool {
	_, marked := factOf[*subresource](x.pass, kind)
	return marked
}

// Depends returns the reads of the fields in a kind's status that the function fetches, and leaves to other writers.
func (x *Index) Depends(function, kind string) []Effect {
	all := x.literals[function]
	if s, ok := factOf[*summary](x.pass, function); ok {
		all = s.Effects
	}
	has := func(verb Verb, field string) bool {
		return slices.Contains(all, Effect{Verb: verb, Kind: kind, Field: field})
	}
	// Pointers, interfaces and patches hide which fields are set, so a status that is stored counts as written whole.
	if !has(fetches, "") || has(assigns, "") || slices.ContainsFunc(all, func(e Effect) bool {
		return e.Verb == stores && nameOf(e.Kind) == nameOf(kind)
	}) {
		return nil
	}
	var found []Effect
	for _, e := range all {
		if e.Kind == kind && (e.Verb == reads || e.Verb == peeks && has(takes, "")) && !has(assigns, e.Field) &&
			!slices.ContainsFunc(found, func(earlier Effect) bool { return earlier.Field == e.Field }) {
			found = append(found, e)
		}
	}
	return found
}

// nameOf is the same for a kind and for its apply configuration, which is in another package.
func nameOf(kind string) string {
	return strings.TrimSuffix(kind[strings.LastIndex(kind, ".")+1:], applyConfiguration)
}

func factOf[F analysis.Fact](pass *analysis.Pass, id string) (fact F, ok bool) {
	for _, f := range pass.AllObjectFacts() {
		if fact, ok = f.Fact.(F); ok && ir.IDOf(f.Object) == id {
			return fact, true
		}
	}
	return fact, false
}

func run(pass *analysis.Pass) (any, error) {
	index := &Index{pass: pass, literals: map[string][]Effect{}}
	if ir.IsKubernetes(pass.Pkg.Path()) || !importsKubernetes(pass.Pkg, map[*types.Package]bool{}) {
		return index, nil
	}
	bodies := map[*types.Func]*body{}
	literals := map[string]*body{}
	for _, file := range pass.Files {
		markSubresources(pass, file)
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				// A deep copy assigns every field, but changes none.
				if fn, ok := pass.TypesInfo.Defs[n.Name].(*types.Func); ok && !strings.HasPrefix(fn.Name(), "DeepCopy") {
					bodies[fn] = scan(pass, n)
				}
			case *ast.FuncLit:
				if id := ir.ReconcileLiteral(pass, n); id != "" {
					literals[id] = scan(pass, n)
				}
			}
			return true
		})
	}
	resolveGiven(pass, bodies, slices.Concat(slices.Collect(maps.Values(bodies)), slices.Collect(maps.Values(literals))))
	for id, b := range literals {
		index.literals[id] = join(pass, bodies, b)
	}
	for fn, b := range bodies {
		if effects := join(pass, bodies, b); len(effects) > 0 {
			pass.ExportObjectFact(fn, &summary{effects})
		}
	}
	return index, nil
}

func importsKubernetes(p *types.Package, seen map[*types.Package]bool) bool {
	seen[p] = true
	return slices.ContainsFunc(p.Imports(), func(imported *types.Package) bool {
		return ir.IsKubernetes(imported.Path()) || !seen[imported] && importsKubernetes(imported, seen)
	})
}

// resolveGiven notes what happens to an object that is given to a helper for any kind.
func resolveGiven(pass *analysis.Pass, bodies map[*types.Func]*body, all []*body) {
	helpers := map[*types.Func][]Effect{}
	for _, b := range all {
		for _, g := range b.given {
			if _, done := helpers[g.to]; !done {
				helpers[g.to] = join(pass, bodies, &body{callees: []*types.Func{g.to}})
			}
			for _, verb := range []Verb{fetches, stores} {
				if slices.Contains(helpers[g.to], Effect{Verb: verb}) {
					b.effects = append(b.effects, Effect{Verb: verb, Kind: g.kind})
				}
			}
		}
	}
}

// join gathers the effects of a body and of all that it calls. It keeps one read of each field.
func join(pass *analysis.Pass, bodies map[*types.Func]*body, root *body) []Effect {
	found, seen := map[Effect]Effect{}, map[*types.Func]bool{}
	for queue := []*body{root}; len(queue) > 0; queue = queue[1:] {
		for _, e := range queue[0].effects {
			key := e
			if key.Site = ""; found[key].Site == "" {
				found[key] = e
			}
		}
		for _, fn := range queue[0].callees {
			var imported summary
			switch {
			case seen[fn]:
			case bodies[fn] != nil:
				queue = append(queue, bodies[fn])
			case fn.Pkg() != nil && pass.ImportObjectFact(fn, &imported):
				queue = append(queue, &body{effects: imported.Effects})
			}
			seen[fn] = true
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Effect) int {
		return cmp.Or(cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Field, b.Field))
	})
}

// markSubresources gives each marker to the type that follows it.
func markSubresources(pass *analysis.Pass, file *ast.File) {
	for _, group := range file.Comments {
		if !slices.ContainsFunc(group.List, func(c *ast.Comment) bool {
			return strings.TrimSpace(strings.TrimPrefix(c.Text, "//")) == "+kubebuilder:subresource:status"
		}) {
			continue
		}
		var next *ast.TypeSpec
		for n := range ast.Preorder(file) {
			if spec, ok := n.(*ast.TypeSpec); ok && spec.Pos() > group.End() {
				next = spec
				break
			}
		}
		if next != nil && pass.TypesInfo.Defs[next.Name] != nil {
			pass.ExportObjectFact(pass.TypesInfo.Defs[next.Name], &subresource{})
		}
	}
}
