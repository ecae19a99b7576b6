package ir

import (
	"go/ast"
	"go/token"
	"slices"

	"go/types"
)

// mutations says which variables and fields can change where the interpreter would not see it.
type mutations struct {
	info       *types.Info
	volatile   map[types.Object]bool // local variables that are never known
	reassigned map[types.Object]bool // local variables that a closure cannot rely on
	shared     map[string]bool       // see Program.Mutated
}

func (m *mutations) find(file *ast.File) {
	ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.AssignStmt:
			if m.keepsBuilder(n) {
				return true
			}
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				m.mark(n.X, nil)
			}
		case *ast.SelectorExpr: // A method with a pointer receiver takes its variable's address.
			selection := m.info.Selections[n]
			if selection != nil && selection.Kind() == types.MethodVal && !is[*types.Pointer](selection.Recv()) &&
				is[*types.Pointer](selection.Obj().(*types.Func).Signature().Recv().Type()) {
				m.mark(n.X, nil)
			}
		}
		for _, target := range targetsOf(n) {
			m.mark(target, innermostFunc(stack))
		}
		return true
	})
}

// keepsBuilder is true of b = b.Owns(...), since a builder's methods return that builder.
func (m *mutations) keepsBuilder(s *ast.AssignStmt) bool {
	target, ok := s.Lhs[0].(*ast.Ident)
	if !ok || len(s.Lhs) != 1 || m.info.Uses[target] == nil || !isBuilder(m.info.TypeOf(target)) {
		return false
	}
	for e := s.Rhs[0]; ; {
		switch next := e.(type) {
		case *ast.CallExpr:
			e = next.Fun
		case *ast.SelectorExpr:
			e = next.X
		case *ast.Ident:
			return m.info.Uses[next] == m.info.Uses[target]
		default:
			return false
		}
	}
}

func targetsOf(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.RangeStmt:
		return []ast.Expr{n.Key, n.Value}
	}
	return nil
}

func innermostFunc(stack []ast.Node) ast.Node {
	for _, n := range slices.Backward(stack) {
		switch n.(type) {
		case *ast.FuncLit, *ast.FuncDecl:
			return n
		}
	}
	return nil
}

// mark notes an assignment within a function. With none, the target can change from anywhere.
func (m *mutations) mark(target ast.Expr, within ast.Node) {
	switch target := ast.Unparen(target).(type) {
	case *ast.Ident:
		v, ok := m.info.Uses[target].(*types.Var)
		switch {
		case !ok:
		case isGlobal(v):
			m.shared[IDOf(v)] = true
		case within != nil && declaredIn(v, within):
			m.reassigned[v] = true
		default:
			m.volatile[v] = true
		}
	case *ast.SelectorExpr:
		selection := m.info.Selections[target]
		if selection == nil {
			m.mark(target.Sel, within)
			return
		}
		if !selection.Indirect() {
			m.mark(target.X, within)
			return
		}
		for _, name := range fieldsOf(selection) {
			m.shared[name] = true
		}
	case *ast.IndexExpr:
		m.mark(target.X, nil)
	case *ast.StarExpr:
		m.mark(target.X, nil)
	}
}

func isGlobal(v *types.Var) bool { return v.Pkg() != nil && v.Parent() == v.Pkg().Scope() }

func declaredIn(v types.Object, n ast.Node) bool { return n.Pos() <= v.Pos() && v.Pos() < n.End() }

// fieldsOf spells out the embedded fields of a selection. For a field, that field comes last.
func fieldsOf(selection *types.Selection) []string {
	indexes := selection.Index()
	if selection.Kind() != types.FieldVal {
		indexes = indexes[:len(indexes)-1]
	}
	return fieldNames(selection.Recv(), indexes)
}

func fieldNames(t types.Type, indexes []int) (names []string) {
	for _, i := range indexes {
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			t = pointer.Elem()
		}
		field := t.Underlying().(*types.Struct).Field(i)
		names, t = append(names, field.Name()), field.Type()
	}
	return names
}
