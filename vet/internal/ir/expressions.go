package ir

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"

	"go/types"
)

// maxZeroDepth is how deep the fields of a zero value are spelt out.
const maxZeroDepth = 3

var null = Node{Op: Const, Text: "nil"}

func (t *translator) exprs(all []ast.Expr) (nodes []Node) {
	for _, e := range all {
		nodes = append(nodes, t.expr(e))
	}
	return nodes
}

func (t *translator) expr(e ast.Expr) Node {
	known := t.info.Types[e]
	switch {
	case known.Value != nil:
		return Node{Op: Const, Text: known.Value.ExactString()}
	case known.IsNil():
		return null
	case IsAPIObject(known.Type):
		return Node{Op: Object, Text: TypeID(known.Type), Site: t.site(e.Pos()), Kids: []Node{t.compute(e)}}
	}
	return t.compute(e)
}

func (t *translator) compute(e ast.Expr) Node {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return t.expr(e.X)
	case *ast.StarExpr:
		return t.expr(e.X)
	case *ast.Ident:
		return t.reference(t.info.Uses[e])
	case *ast.SelectorExpr:
		return t.selector(e)
	case *ast.CallExpr:
		return t.call(e)
	case *ast.CompositeLit:
		return t.composite(e, false)
	case *ast.FuncLit:
		fn := t.function("", e, t.info.TypeOf(e).(*types.Signature), e.Body)
		t.fn.SetsUp, t.fn.Uses = t.fn.SetsUp || fn.SetsUp, append(t.fn.Uses, fn.Uses...)
		return Node{Op: Closure, Text: ReconcileLiteral(t.pass, e), Func: fn}
	case *ast.TypeAssertExpr:
		return t.expr(e.X) // It panics, or gives its operand.
	case *ast.IndexListExpr:
		return t.expr(e.X)
	case *ast.IndexExpr:
		if is[*types.Signature](t.info.TypeOf(e.X)) {
			return t.expr(e.X) // These are type arguments.
		}
		return Node{Op: Index, Kids: []Node{t.expr(e.X), t.expr(e.Index)}}
	case *ast.UnaryExpr:
		if literal, ok := ast.Unparen(e.X).(*ast.CompositeLit); ok && e.Op == token.AND {
			return t.composite(literal, true)
		}
		if e.Op == token.NOT {
			return Node{Op: Not, Kids: []Node{t.expr(e.X)}}
		}
	case *ast.BinaryExpr:
		n := Node{Op: Binary, Text: e.Op.String(), Kids: []Node{t.expr(e.X), t.expr(e.Y)}}
		if e.Op == token.EQL || e.Op == token.NEQ {
			n.Text = equalityOf(t.info.TypeOf(e.X))
		}
		if e.Op == token.NEQ {
			return Node{Op: Not, Kids: []Node{n}}
		}
		return n
	}
	return Node{}
}

// Two pointers to equal values are not the same pointer.
func equalityOf(t types.Type) string {
	if is[*types.Basic](t) {
		return "=="
	}
	return "is"
}

func (t *translator) reference(obj types.Object) Node {
	switch obj := obj.(type) {
	case *types.Func:
		return t.use(FuncRef, obj.Origin())
	case *types.Var:
		if isGlobal(obj) {
			return t.use(Global, obj)
		}
		return t.variable(obj)
	}
	return Node{}
}

func (t *translator) use(op Op, obj types.Object) Node {
	id := IDOf(obj)
	if t.fn.SetsUp = t.fn.SetsUp || declaresWatch(id); !slices.Contains(t.fn.Uses, id) {
		t.fn.Uses = append(t.fn.Uses, id)
	}
	return Node{Op: op, Text: id}
}

func declaresWatch(id string) bool {
	return id == Upstream+"source.Kind" || id == Library+"builder.Source" ||
		strings.HasPrefix(id, Upstream+"controller.") ||
		strings.HasPrefix(id, Upstream+"builder.Builder.") || strings.HasPrefix(id, Library+"builder.Builder.")
}

func (t *translator) variable(v *types.Var) Node {
	if t.volatile[v] || t.reassigned[v] && !declaredIn(v, t.node) {
		return Node{}
	}
	return local(v)
}

func (t *translator) selector(e *ast.SelectorExpr) Node {
	selection := t.info.Selections[e]
	switch {
	case selection == nil:
		return t.reference(t.info.Uses[e.Sel])
	case selection.Kind() == types.MethodExpr:
		return Node{}
	}
	base := t.fields(t.expr(e.X), fieldsOf(selection), e.Sel.Pos())
	if selection.Kind() == types.FieldVal {
		return base
	}
	n := t.use(Method, selection.Obj().(*types.Func).Origin())
	n.Kids = []Node{base}
	return n
}

func (t *translator) fields(base Node, names []string, pos token.Pos) Node {
	for _, name := range names {
		if base = (Node{Op: Field, Text: name, Kids: []Node{base}}); name == "Generation" {
			base.Site = t.site(pos)
		}
	}
	return base
}

func (t *translator) call(e *ast.CallExpr) Node {
	fun := ast.Unparen(e.Fun)
	switch known := t.info.Types[fun]; {
	case known.IsType():
		if !types.IsInterface(known.Type) && updateOf(known.Type) != nil {
			return Node{} // The value would keep the methods of its old type.
		}
		return t.expr(e.Args[0])
	case known.IsBuiltin():
		return t.builtin(e)
	}
	signature, ok := t.info.TypeOf(fun).Underlying().(*types.Signature)
	if !ok || len(e.Args) == 1 && is[*types.Tuple](t.info.TypeOf(e.Args[0])) {
		return Node{Kids: t.exprs(e.Args)}
	}
	var args []Node
	for i, arg := range e.Args {
		args = append(args, t.converted(arg, signature.Params().At(min(i, signature.Params().Len()-1)).Type()))
	}
	if fixed := signature.Params().Len() - 1; signature.Variadic() && !e.Ellipsis.IsValid() {
		args = append(args[:fixed:fixed], list(args[fixed:]...))
	}
	pos := fun.Pos()
	if selector, ok := fun.(*ast.SelectorExpr); ok {
		pos = selector.Sel.Pos() // A chain of calls spans many lines.
	}
	return Node{Op: Call, Site: t.site(pos), Kids: append([]Node{t.expr(fun)}, args...)}
}

func (t *translator) builtin(e *ast.CallExpr) Node {
	switch types.ExprString(e.Fun) {
	case "panic":
		return Node{Op: Panic}
	case "new":
		if typ := t.info.Types[e.Args[0]]; typ.IsType() && is[*types.Struct](typ.Type) {
			return Node{Op: Pointer, Kids: []Node{t.zero(typ.Type, 0)}}
		}
	case "len":
		return Node{Op: Len, Kids: t.exprs(e.Args)}
	case "append":
		if e.Ellipsis.IsValid() {
			return Node{Op: Append, Kids: t.exprs(e.Args)}
		}
		return Node{Op: Append, Kids: []Node{t.expr(e.Args[0]), list(t.exprs(e.Args[1:])...)}}
	case "make":
		if len(e.Args) > 1 && is[*types.Slice](t.info.TypeOf(e)) && t.expr(e.Args[1]).Text == "0" {
			return list()
		}
	}
	return Node{}
}

// assertion names the type that an event's object must have. Every object has the common interfaces.
func (t *translator) assertion(operand Node, to ast.Expr) Node {
	n := Node{Op: Assert, Kids: []Node{operand}}
	switch target := t.info.TypeOf(to); {
	case is[*types.Pointer](target):
		n.Text = TypeID(target)
	case slices.Contains([]string{
		Upstream + "client.Object", "k8s.io/apimachinery/pkg/apis/meta/v1.Object", "k8s.io/apimachinery/pkg/runtime.Object",
	}, TypeID(target)):
		n.Text = AnyObject
	}
	return n
}

func (t *translator) composite(e *ast.CompositeLit, pointer bool) Node {
	typ := t.info.TypeOf(e)
	if elided, ok := typ.Underlying().(*types.Pointer); ok {
		typ, pointer = elided.Elem(), true
	}
	fields, isStruct := typ.Underlying().(*types.Struct)
	if !isStruct || strings.HasPrefix(TypeID(typ), "k8s.io/") {
		values, keyed := slices.Clone(e.Elts), false
		for i, element := range values {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				values[i], keyed = pair.Value, true
			}
		}
		if (is[*types.Slice](typ) || is[*types.Array](typ)) && !keyed && !pointer {
			return list(t.exprs(values)...)
		}
		return Node{Kids: t.exprs(values)}
	}
	set := map[*types.Var]ast.Expr{}
	for i, element := range e.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			set[t.info.Uses[pair.Key.(*ast.Ident)].(*types.Var).Origin()] = pair.Value
		} else {
			set[fields.Field(i).Origin()] = element
		}
	}
	record := t.literal(typ, set, t.site(e.Pos()))
	if pointer {
		return Node{Op: Pointer, Kids: []Node{record}}
	}
	return record
}

// literal makes a struct with these fields set. From Go 1.27 on, they may be fields of an embedded struct.
func (t *translator) literal(typ types.Type, set map[*types.Var]ast.Expr, site Site) Node {
	fields := typ.Underlying().(*types.Struct)
	promotes := func(i int) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(set)), func(v *types.Var) bool {
			found, path, _ := types.LookupFieldOrMethod(typ, false, v.Pkg(), v.Name())
			field, isField := found.(*types.Var)
			return isField && field.Origin() == v && path[0] == i
		})
	}
	record := t.record(typ, fields, func(i int) Node {
		field := fields.Field(i)
		if value, ok := set[field.Origin()]; ok {
			return t.converted(value, field.Type())
		} else if field.Embedded() && promotes(i) {
			return t.literal(field.Type(), set, site)
		}
		return t.zero(field.Type(), 1)
	})
	record.Site = site
	return record
}

func (t *translator) record(typ types.Type, fields *types.Struct, value func(i int) Node) Node {
	n := Node{Op: Record, Text: TypeID(typ), Update: updateOf(typ)}
	if len(n.Update) > 0 {
		t.fn.Uses = append(t.fn.Uses, n.Update[len(n.Update)-1])
	}
	for i := range fields.NumFields() {
		if v := value(i); v.Op != Unknown || len(v.Kids) > 0 {
			n.Kids = append(n.Kids, Node{Op: Field, Text: fields.Field(i).Name(), Kids: []Node{v}})
		}
	}
	return n
}

func updateOf(typ types.Type) []string {
	obj, indexes, _ := types.LookupFieldOrMethod(typ, true, nil, "Update")
	method, ok := obj.(*types.Func)
	if !ok {
		return nil
	}
	return append(fieldNames(typ, indexes[:len(indexes)-1]), IDOf(method.Origin()))
}

func (t *translator) zero(typ types.Type, depth int) Node {
	if _, isParameter := types.Unalias(typ).(*types.TypeParam); typ == nil || isParameter {
		return Node{}
	}
	switch underlying := typ.Underlying().(type) {
	case *types.Signature:
		return Node{Op: Const, Text: NoFunc}
	case *types.Slice, *types.Interface, *types.Pointer:
		return null
	case *types.Basic:
		if underlying.Info()&types.IsBoolean != 0 {
			return Node{Op: Const, Text: "false"}
		}
	case *types.Struct:
		if depth < maxZeroDepth && (depth == 0 || helps(typ)) && !strings.HasPrefix(TypeID(typ), "k8s.io/") {
			return t.record(typ, underlying, func(i int) Node { return t.zero(underlying.Field(i).Type(), depth+1) })
		}
	}
	return Node{}
}
