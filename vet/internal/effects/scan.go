package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

var (
	fetchers = []string{"Get", "List", "CreateOrUpdate", "CreateOrPatch"}
	// A reconciler does not depend on a value that it only gives to one of these packages.
	loggers = []string{"log", "log/slog", "github.com/go-logr/logr", "k8s.io/klog/v2", "go.uber.org/zap"}
)

// body is what one function does by itself.
type body struct {
	effects []Effect
	callees []*types.Func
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
	isFetch, params := slices.Contains(fetchers, fn.Name()), fn.Origin().Signature().Params()
	if result, ok := s.TypesInfo.TypeOf(call).(*types.Tuple); ok && isFetch && result.Len() > 0 {
		if kind := kindOf(result.At(0).Type()); kind != "" { // The client is one of client-go's.
			s.note(Effect{Verb: fetches, Kind: kind})
		}
	}
	for i, arg := range call.Args {
		typ := s.TypesInfo.TypeOf(arg)
		switch kind, id := kindOf(typ), ir.IDOf(fn); {
		case kind == "" && !isAnyObject(typ):
		case isFetch:
			s.note(Effect{Verb: fetches, Kind: kind})
		case strings.HasPrefix(id, ir.Upstream+"client.SubResourceWriter.") && fn.Name() != "Create",
			fn.Name() == "UpdateStatus":
			s.note(Effect{Verb: stores, Kind: kind})
		case i < params.Len() && isAnyObject(params.At(i).Type()) && !ir.IsKubernetes(fn.Pkg().Path()):
			s.note(Effect{Verb: passes, Kind: kind})
		}
	}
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
	if kind := s.statusOf(e); kind != "" {
		if _, selected := stack[len(stack)-1].(*ast.SelectorExpr); !selected && s.isWritten(e, stack, false) {
			s.note(Effect{Verb: writes, Kind: kind})
		}
		return
	}
	kind := s.statusOf(e.X)
	if kind == "" && !strings.HasSuffix(ir.TypeID(selection.Recv()), "Status") {
		return
	}
	field := e.Sel.Name
	declaring, path := declarationOf(selection)
	switch _, variable := ast.Unparen(e.X).(*ast.Ident); {
	case !s.isWritten(e, stack, true):
		if variable {
			kind = ownerOf(selection.Recv())
		}
		if kind != "" && !s.isLogged(stack) {
			s.note(Effect{reads, kind, declaring, field, path, ir.Position(s.Fset, e.Sel.Pos())})
		}
	case kind == "":
		s.note(Effect{Verb: writes, Struct: declaring, Field: field})
	default:
		s.note(Effect{Verb: writes, Kind: kind, Field: field})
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
	named := ir.NamedOf(status).Obj()
	if owner := named.Pkg().Scope().Lookup(strings.TrimSuffix(named.Name(), "Status")); owner != nil {
		return objectID(owner.Type())
	}
	return ""
}

// declarationOf returns the struct that declares a field of a status, which may be embedded, and the field's path.
func declarationOf(selection *types.Selection) (declaring, path string) {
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
		declaring, t = ir.TypeID(t), fields.Field(i).Type()
	}
	return declaring, path
}

// isWritten reports whether e, or something within it, is assigned. A pointer to it may count too.
func (s *scanner) isWritten(e ast.Expr, stack []ast.Node, byPointer bool) bool {
	for _, parent := range slices.Backward(stack) {
		switch parent := parent.(type) {
		case *ast.ParenExpr, *ast.StarExpr:
		case *ast.IndexExpr:
			if parent.X != e {
				return false
			}
		case *ast.SelectorExpr:
			if method, ok := s.TypesInfo.Uses[parent.Sel].(*types.Func); ok {
				_, mayWrite := method.Signature().Recv().Type().(*types.Pointer)
				return mayWrite && method.Pkg() != nil && !ir.IsKubernetes(method.Pkg().Path())
			}
		case *ast.UnaryExpr:
			return parent.Op == token.AND && byPointer
		case *ast.AssignStmt:
			return slices.Contains(parent.Lhs, e)
		case *ast.IncDecStmt:
			return true
		case *ast.CallExpr:
			return slices.Contains([]string{"delete", "clear"}, types.ExprString(parent.Fun)) && parent.Args[0] == e
		default:
			return false
		}
		e = parent.(ast.Expr)
	}
	return false
}

func (s *scanner) isLogged(stack []ast.Node) bool {
	return slices.ContainsFunc(stack, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			return false
		}
		callee := typeutil.Callee(s.TypesInfo, call)
		return callee != nil && callee.Pkg() != nil && slices.Contains(loggers, callee.Pkg().Path())
	})
}
