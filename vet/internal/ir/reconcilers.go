package ir

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/analysis"
)

// converted translates a value that is passed, assigned or returned. It notes whose Reconcile an interface gets.
func (t *translator) converted(e ast.Expr, to types.Type) Node {
	if from := t.info.TypeOf(e); to != nil && types.IsInterface(to) && reconcileOf(to) != nil && !types.IsInterface(from) {
		if method := reconcileOf(from); method != nil && IDOf(method) != Upstream+"reconcile.Func.Reconcile" {
			return Node{Op: Reconciler, Text: IDOf(method.Origin()), Site: t.site(e.Pos()), Kids: []Node{t.expr(e)}}
		}
	}
	return t.expr(e)
}

func reconcileOf(t types.Type) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, "Reconcile")
	method, _ := obj.(*types.Func)
	return method
}

// ReconcileLiteral returns an ID for a function literal that has the results of Reconcile, and "" for another.
func ReconcileLiteral(pass *analysis.Pass, literal *ast.FuncLit) string {
	signature, ok := pass.TypesInfo.TypeOf(literal).(*types.Signature)
	if !ok || signature.Results().Len() != 2 || TypeID(signature.Results().At(0).Type()) != Upstream+"reconcile.Result" {
		return ""
	}
	return pass.Pkg.Path() + " " + Position(pass.Fset, literal.Pos())
}
