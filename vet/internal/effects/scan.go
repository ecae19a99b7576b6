package effects

import (
	"cmp"
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

const applyConfiguration = "ApplyConfiguration"

var fetchers = []string{"Get", "List", "CreateOrUpdate", "CreateOrPatch"}

// body is what one function does by itself.
type body struct {
	effects []Effect
	callees []*types.Func
	given   []given
}

// given is a kind that is passed to a function which takes any kind.
type given struct {
	kind string
	to   *types.Func
}

type scanner struct {
	*analysis.Pass
	body
}

func scan(pass *analysis.Pass, function ast.Node) *body {
	s := &scanner{Pass: pass}
	ast.PreorderStack(function, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident: // A function that is only named, as in a list of steps, counts as called.
			if fn, ok := s.TypesInfo.Uses[n].(*types.Func); ok {
				s.callees = append(s.callees, fn.Origin())
				for argument := range s.TypesInfo.Instances[n].TypeArgs.Types() {
					if kind := cmp.Or(kindOf(argument), objectID(argument)); kind != "" {
						s.given = append(s.given, given{kind, fn.Origin()})
					}
				}
			}
		case *ast.CallExpr:
			s.call(n)
		case *ast.SelectorExpr:
			s.selector(n, stack)
		}
		return true
	})
	return &s.body
}

func (s *scanner) note(e Effect) { s.effects = append(s.effects, e) }

func (s *scanner) call(call *ast.CallExpr) {
	fn, ok := typeutil.Callee(s.TypesInfo, call).(*types.Func)
	if !ok || fn.Pkg() == nil {
		return
	}
	isFetch, signature := slices.Contains(fetchers, fn.Name()), fn.Origin().Signature()
	isStore := strings.HasPrefix(ir.IDOf(fn), ir.Upstream+"client.SubResourceWriter.") && fn.Name() != "Create"
	// The typed clients of client-go return the object.
	if result, ok := s.TypesInfo.TypeOf(call).(*types.Tuple); ok && result.Len() > 0 && kindOf(result.At(0).Type()) != "" {
		switch kind := kindOf(result.At(0).Type()); {
		case isFetch:
			s.note(Effect{Verb: fetches, Kind: kind})
		case fn.Name() == "UpdateStatus", fn.Name() == "ApplyStatus", slices.ContainsFunc(call.Args, s.namesStatus):
			s.note(Effect{Verb: stores, Kind: kind})
		}
	}
	// A method of the operator's own interface may send a request if it gets a context.
	outOfSight := signature.Recv() != nil && types.IsInterface(signature.Recv().Type()) &&
		!ir.IsKubernetes(fn.Pkg().Path()) && signature.Params().Len() > 0 &&
		ir.TypeID(signature.Params().At(0).Type()) == "context.Context"
	for i, arg := range call.Args {
		typ := s.TypesInfo.TypeOf(arg)
		switch kind := kindOf(typ); {
		case isStore && strings.HasSuffix(ir.TypeID(typ), applyConfiguration):
			s.note(Effect{Verb: stores, Kind: ir.TypeID(typ)})
		case kind == "" && !isAnyObject(typ):
		case isFetch:
			s.note(Effect{Verb: fetches, Kind: kind})
		case isStore || outOfSight:
			s.note(Effect{Verb: stores, Kind: kind})
		case kind != "" && i < signature.Params().Len() && isAnyObject(signature.Params().At(i).Type()):
			s.given = append(s.given, given{kind, fn.Origin()})
		}
	}
}

func (s *scanner) namesStatus(e ast.Expr) bool {
	value := s.TypesInfo.Types[e].Value
	return value != nil && value.ExactString() == `"status"`
}

// kindOf returns the ID of the objects' type, for a pointer to an object or to a list, or for a slice of pointers.
func kindOf(t types.Type) string {
	if slice, ok := t.(*types.Slice); ok {
		t = slice.Elem()
	}
	if ir.IsAPIObject(t) {
		return ir.TypeID(t)
	}
	if !strings.HasSuffix(ir.TypeID(t), "List") {
		return ""
	}
	if items, _, _ := types.LookupFieldOrMethod(t, false, nil, "Items"); items != nil {
		if slice, ok := items.Type().(*types.Slice); ok {
			return objectID(slice.Elem())
		}
	}
	return ""
}

// objectID takes an object or a pointer to one. It returns "" for another type.
func objectID(t types.Type) string {
	if ir.IsAPIObject(t) || t != nil && ir.IsAPIObject(types.NewPointer(t)) {
		return ir.TypeID(t)
	}
	return ""
}

// isAnyObject is true of client.Object, client.ObjectList, and a type parameter that is one of them.
func isAnyObject(t types.Type) bool {
	if t == nil || !types.IsInterface(t) {
		return false
	}
	method, _, _ := types.LookupFieldOrMethod(t, false, nil, "DeepCopyObject")
	return method != nil
}

func (s *scanner) selector(e *ast.SelectorExpr, stack []ast.Node) {
	selection := s.TypesInfo.Selections[e]
	if selection == nil || selection.Kind() != types.FieldVal {
		return
	}
	site := func() string { return ir.Position(s.Fset, e.Sel.Pos()) }
	_, ofVariable := ast.Unparen(e.X).(*ast.Ident)
	switch whole, kind := s.statusOf(e), s.statusOf(e.X); {
	case whole == "" && kind == "" && !ofVariable, isLogged(s.TypesInfo, stack):
	case whole != "":
		switch parent := stack[len(stack)-1].(type) {
		case *ast.SelectorExpr:
			if _, isField := s.TypesInfo.Uses[parent.Sel].(*types.Var); isField {
				return
			}
		case *ast.AssignStmt:
			if slices.Contains(parent.Lhs, ast.Expr(e)) {
				s.note(Effect{Verb: assigns, Kind: whole})
			} else if _, intoField := parent.Lhs[0].(*ast.SelectorExpr); intoField {
				s.note(Effect{Verb: reads, Kind: whole, Path: "status", Site: site()})
			}
		}
		s.note(Effect{Verb: takes, Kind: whole})
	case kind != "" && isAssigned(e, stack):
		s.note(Effect{Verb: assigns, Kind: kind, Field: e.Sel.Name})
	case kind != "":
		s.note(Effect{reads, kind, e.Sel.Name, pathOf(selection), site()})
	case ownerOf(selection.Recv()) != "" && !isAssigned(e, stack):
		s.note(Effect{peeks, ownerOf(selection.Recv()), e.Sel.Name, pathOf(selection), site()})
	}
}

// statusOf returns the kind of x, if the expression is x.Status.
func (s *scanner) statusOf(e ast.Expr) string {
	if selector, ok := ast.Unparen(e).(*ast.SelectorExpr); ok && selector.Sel.Name == "Status" {
		return objectID(s.TypesInfo.TypeOf(selector.X))
	}
	return ""
}

// ownerOf returns the kind Job for the type JobStatus.
func ownerOf(status types.Type) string {
	named := ir.NamedOf(status)
	if named == nil || !strings.HasSuffix(named.Obj().Name(), "Status") {
		return ""
	}
	if owner := named.Obj().Pkg().Scope().Lookup(strings.TrimSuffix(named.Obj().Name(), "Status")); owner != nil {
		return objectID(owner.Type())
	}
	return ""
}

// pathOf returns the JSON path of a field of a status, which may be in an embedded struct.
func pathOf(selection *types.Selection) string {
	t, path := selection.Recv(), "status"
	for _, i := range selection.Index() {
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			t = pointer.Elem()
		}
		fields := t.Underlying().(*types.Struct)
		if name, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ","); name != "" {
			path += "." + name
		} else if !fields.Field(i).Embedded() {
			path += "." + fields.Field(i).Name()
		}
		t = fields.Field(i).Type()
	}
	return path
}

// isAssigned reports whether e, or something within it, is the target of an assignment.
func isAssigned(e ast.Expr, stack []ast.Node) bool {
	for _, parent := range slices.Backward(stack) {
		switch parent := parent.(type) {
		case *ast.ParenExpr, *ast.StarExpr, *ast.SelectorExpr:
		case *ast.IndexExpr:
			if parent.X != e {
				return false
			}
		case *ast.AssignStmt:
			return slices.Contains(parent.Lhs, e)
		default:
			_, counts := parent.(*ast.IncDecStmt)
			return counts
		}
		e = parent.(ast.Expr)
	}
	return false
}

// isLogged is true within the arguments of a logger or an event recorder, which takes any number and returns nothing.
func isLogged(info *types.Info, stack []ast.Node) bool {
	for _, n := range slices.Backward(stack) {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			fn, ok := typeutil.Callee(info, n).(*types.Func)
			if ok && fn.Signature().Variadic() && (fn.Signature().Results().Len() == 0 || fn.Name() == "WithValues" ||
				strings.HasPrefix(fn.FullName(), "fmt.Print")) {
				return true
			}
		}
	}
	return false
}
