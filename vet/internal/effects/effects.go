// Package effects notes what each function does with API objects: the kinds that it fetches, and the fields of a status
// that it reads and writes. The effects of a function include those of every function that it calls statically.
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
	fetches Verb = iota // with no Kind, a kind that only its caller knows
	passes              // it gives an object to a function that takes any kind
	reads
	writes // with no Field, the whole status. With no Kind, a field of Struct in any kind
	stores // it sends the status to the API server
)

// Effect is one thing that a function does.
type Effect struct {
	Verb Verb
	// Kind is the ID of the object's Go type, and Struct is that of the type which declares the field.
	Kind, Struct string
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
	has := func(e Effect) bool { return slices.Contains(all, e) }
	assigns := slices.ContainsFunc(all, func(e Effect) bool { return e.Verb == writes && e.Kind == kind })
	fetched := has(Effect{Verb: fetches, Kind: kind}) || has(Effect{Verb: fetches}) && has(Effect{Verb: passes, Kind: kind})
	// If a status is stored although no assignment is in sight, any field may have been set.
	if !fetched || has(Effect{Verb: writes, Kind: kind}) || has(Effect{Verb: stores, Kind: kind}) && !assigns {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(e Effect) bool {
		return e.Verb != reads || e.Kind != kind || has(Effect{Verb: writes, Kind: kind, Field: e.Field}) ||
			has(Effect{Verb: writes, Struct: e.Struct, Field: e.Field})
	})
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
		return cmp.Or(cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Struct, b.Struct),
			cmp.Compare(a.Field, b.Field))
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
