package ir

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strconv"

	"go/types"

	"golang.org/x/tools/go/analysis"
)

var nolint = regexp.MustCompile(`(?i)//\s*nolint:\s*([\w-]+\s*,\s*)*quietwatch([^\w-]|$)`)

type translator struct {
	mutations
	pass    *analysis.Pass
	ignored map[string]bool // the sites that have a nolint comment

	// These describe the function that is being translated.
	fn        *Func
	node      ast.Node
	signature *types.Signature
	results   []Node // its named results
	makesPart bool   // its results are a predicate or a builder, and an error
	opaque    bool   // it has a jump that the tree cannot express
}

func newTranslator(pass *analysis.Pass, shared map[string]bool) *translator {
	t := &translator{pass: pass, ignored: map[string]bool{}, mutations: mutations{
		info: pass.TypesInfo, volatile: map[types.Object]bool{}, reassigned: map[types.Object]bool{}, shared: shared,
	}}
	for _, file := range pass.Files {
		t.find(file)
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if nolint.MatchString(comment.Text) {
					t.ignored[t.site(comment.Pos()).Text] = true
				}
			}
		}
	}
	return t
}

func (t *translator) site(pos token.Pos) Site {
	text := Position(t.pass.Fset, pos)
	return Site{Package: t.pass.Pkg.Path(), Text: text, Ignored: t.ignored[text], pos: pos}
}

func (t *translator) declarations() (funcs []*Func) {
	for _, file := range t.pass.Files {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				if obj, ok := t.info.Defs[decl.Name].(*types.Func); ok && decl.Body != nil {
					funcs = append(funcs, t.function(IDOf(obj), decl, obj.Signature(), decl.Body))
				}
			case *ast.GenDecl:
				funcs = append(funcs, t.variables(decl)...)
			}
		}
	}
	return funcs
}

func (t *translator) variables(decl *ast.GenDecl) (funcs []*Func) {
	for _, spec := range decl.Specs {
		values, ok := spec.(*ast.ValueSpec)
		if !ok || decl.Tok != token.VAR {
			continue
		}
		for i, name := range values.Names {
			obj, initial := t.info.Defs[name], Node{}
			t.fn, t.node = &Func{ID: IDOf(obj), Helps: helps(obj.Type())}, spec
			switch {
			case obj.Exported() && (!t.fn.Helps || is[*types.Slice](obj.Type())): // Another package may set or extend it.
			case len(values.Values) == len(values.Names):
				initial = t.expr(values.Values[i])
			case len(values.Values) == 0 && is[*types.Struct](obj.Type()):
				initial = t.zero(obj.Type(), 0)
			}
			t.fn.Body = Node{Op: Return, Kids: []Node{initial}}
			funcs = append(funcs, t.fn)
		}
	}
	return funcs
}

func (t *translator) function(id string, node ast.Node, signature *types.Signature, body *ast.BlockStmt) *Func {
	inner := *t
	inner.fn, inner.node, inner.results, inner.opaque = &Func{ID: id, Helps: helps(signature)}, node, nil, false
	inner.signature = signature
	results := signature.Results()
	inner.makesPart = results.Len() == 2 && helps(results.At(0).Type()) && TypeID(results.At(1).Type()) == "error"
	if signature.Recv() != nil {
		inner.fn.Params = []string{localName(signature.Recv())}
	}
	var start []Node
	for v := range signature.Params().Variables() {
		if inner.fn.Params = append(inner.fn.Params, localName(v)); isBuilder(v.Type()) {
			start = append(start, assign(local(v), Node{Op: Builder, Kids: []Node{local(v)}}))
		}
	}
	for v := range signature.Results().Variables() {
		inner.results = append(inner.results, inner.variable(v))
		start = append(start, assign(local(v), inner.zero(v.Type(), 0)))
	}
	if inner.fn.Body = block(append(start, inner.stmt(body))...); inner.opaque {
		inner.fn.Body = Node{Op: Return, Kids: []Node{{Op: Unknown}}}
	}
	return inner.fn
}

func localName(v types.Object) string { return v.Name() + "@" + strconv.Itoa(int(v.Pos())) }
func local(v types.Object) Node       { return Node{Op: Local, Text: localName(v)} }
func block(kids ...Node) Node         { return Node{Op: Block, Kids: kids} }
func list(kids ...Node) Node          { return Node{Op: List, Kids: kids} }
func assign(target, value Node) Node  { return Node{Op: Assign, Kids: []Node{list(target), value}} }

func (t *translator) stmts(all []ast.Stmt) Node {
	n := block()
	for _, s := range all {
		n.Kids = append(n.Kids, t.stmt(s))
	}
	return n
}

func (t *translator) stmt(s ast.Stmt) Node {
	switch s := s.(type) {
	case *ast.BlockStmt:
		return t.stmts(s.List)
	case *ast.ExprStmt:
		return t.expr(s.X)
	case *ast.GoStmt:
		return t.expr(s.Call.Fun)
	case *ast.DeferStmt:
		return t.expr(s.Call.Fun)
	case *ast.IncDecStmt:
		return assign(t.target(s.X), Node{})
	case *ast.AssignStmt:
		if s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
			return assign(t.target(s.Lhs[0]), Node{})
		}
		return t.assignment(s.Lhs, s.Rhs)
	case *ast.DeclStmt:
		return t.declaration(s.Decl.(*ast.GenDecl))
	case *ast.ReturnStmt:
		return t.returning(s)
	case *ast.IfStmt:
		return block(t.stmt(s.Init), Node{Op: If, Kids: []Node{t.expr(s.Cond), t.stmt(s.Body), t.stmt(s.Else)}})
	case *ast.SwitchStmt:
		return t.valueSwitch(s)
	case *ast.TypeSwitchStmt:
		return t.typeSwitch(s)
	case *ast.ForStmt:
		return block(t.stmt(s.Init), Node{Op: Loop, Kids: []Node{{}, {}, {}, t.stmt(s.Body), t.assignedIn(s)}})
	case *ast.RangeStmt:
		return Node{Op: Loop, Kids: []Node{t.expr(s.X), t.target(s.Key), t.target(s.Value), t.stmt(s.Body), t.assignedIn(s)}}
	case *ast.BranchStmt:
		if op, ok := map[token.Token]Op{token.BREAK: Break, token.CONTINUE: Continue}[s.Tok]; ok && s.Label == nil {
			return Node{Op: op}
		}
		t.opaque = true
	case *ast.SelectStmt, *ast.LabeledStmt:
		t.opaque = true
	}
	return block()
}

func (t *translator) returning(s *ast.ReturnStmt) Node {
	if len(s.Results) == 0 {
		return Node{Op: Return, Kids: t.results}
	}
	if t.fails(s.Results) {
		return Node{Op: Panic}
	}
	n := Node{Op: Return}
	for i, result := range s.Results {
		n.Kids = append(n.Kids, t.converted(result, t.signature.Results().At(i).Type()))
	}
	if slices.ContainsFunc(t.results, func(result Node) bool { return result.Op == Unknown }) {
		return Node{Op: Return, Kids: []Node{{Kids: n.Kids}}} // A deferred function may change a result.
	}
	return n
}

// fails is true of "return nil, err". The caller builds no controller from such a result.
func (t *translator) fails(results []ast.Expr) bool {
	return t.makesPart && len(results) == 2 && t.info.Types[results[0]].IsNil() && !t.info.Types[results[1]].IsNil()
}

func (t *translator) assignment(targets, values []ast.Expr) Node {
	n := Node{Op: Assign, Kids: []Node{list()}}
	for _, target := range targets {
		n.Kids[0].Kids = append(n.Kids[0].Kids, t.target(target))
	}
	if len(targets) == 2 && len(values) == 1 {
		switch value := ast.Unparen(values[0]).(type) {
		case *ast.TypeAssertExpr:
			n.Kids = append(n.Kids, t.assertion(t.expr(value.X), value.Type))
			return n
		case *ast.IndexExpr:
			n.Kids = append(n.Kids, Node{Op: Lookup, Kids: []Node{t.expr(value.X), t.expr(value.Index)}})
			return n
		}
	}
	for i, value := range values {
		n.Kids = append(n.Kids, t.converted(value, t.info.TypeOf(targets[i])))
	}
	return n
}

// target is a local variable, a field of one, or Unknown for a place that is never read as known.
func (t *translator) target(e ast.Expr) Node {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if v, ok := t.info.ObjectOf(e).(*types.Var); ok && !isGlobal(v) {
			return local(v)
		} else if e.Name == "_" {
			return Node{Op: Local, Text: e.Name}
		}
	case *ast.SelectorExpr:
		if selection := t.info.Selections[e]; selection != nil && !selection.Indirect() {
			return t.fields(t.target(e.X), fieldsOf(selection), e.Pos())
		}
	}
	return Node{}
}

func (t *translator) declaration(decl *ast.GenDecl) Node {
	n := block()
	for _, spec := range decl.Specs {
		values, ok := spec.(*ast.ValueSpec)
		if !ok || decl.Tok != token.VAR {
			continue
		}
		var names []ast.Expr
		for _, name := range values.Names {
			names = append(names, name)
			n.Kids = append(n.Kids, assign(t.target(name), t.zero(t.info.TypeOf(name), 0)))
		}
		if len(values.Values) > 0 {
			n.Kids = append(n.Kids, t.assignment(names, values.Values))
		}
	}
	return n
}

// assignedIn returns the variables that a loop may change.
func (t *translator) assignedIn(loop ast.Stmt) Node {
	assigned := list()
	for n := range ast.Preorder(loop) {
		for _, e := range targetsOf(n) {
			target := t.target(e)
			for target.Op == Field {
				target = target.Kids[0]
			}
			assigned.Kids = append(assigned.Kids, target)
		}
	}
	return assigned
}

func (t *translator) valueSwitch(s *ast.SwitchStmt) Node {
	tag, value := temporary(s), Node{Op: Const, Text: "true"}
	if s.Tag != nil {
		value = t.expr(s.Tag)
	}
	return block(t.stmt(s.Init), assign(tag, value), t.cases(s.Body, func(e ast.Expr) Node {
		return Node{Op: Binary, Text: equalityOf(t.info.TypeOf(e)), Kids: []Node{tag, t.expr(e)}}
	}))
}

func (t *translator) typeSwitch(s *ast.TypeSwitchStmt) Node {
	var guard ast.Expr
	switch statement := s.Assign.(type) {
	case *ast.ExprStmt:
		guard = statement.X
	case *ast.AssignStmt:
		guard = statement.Rhs[0]
	}
	operand := temporary(s)
	n := block(t.stmt(s.Init), assign(operand, t.expr(ast.Unparen(guard).(*ast.TypeAssertExpr).X)))
	for _, clause := range s.Body.List {
		if v := t.info.Implicits[clause]; v != nil {
			n.Kids = append(n.Kids, assign(local(v), operand))
		}
	}
	n.Kids = append(n.Kids, t.cases(s.Body, func(e ast.Expr) Node {
		return Node{Op: Index, Kids: []Node{t.assertion(operand, e), {Op: Const, Text: "1"}}}
	}))
	return n
}

func temporary(s ast.Stmt) Node { return Node{Op: Local, Text: "switch@" + strconv.Itoa(int(s.Pos()))} }

// cases turns the clauses of a switch into a chain of ifs.
func (t *translator) cases(body *ast.BlockStmt, matches func(ast.Expr) Node) Node {
	chain := block()
	for _, s := range body.List {
		if clause := s.(*ast.CaseClause); clause.List == nil {
			chain = t.stmts(clause.Body)
		}
	}
	for _, s := range slices.Backward(body.List) {
		clause := s.(*ast.CaseClause)
		if clause.List == nil {
			continue
		}
		condition := Node{Op: Const, Text: "false"}
		for _, e := range clause.List {
			condition = Node{Op: Binary, Text: "||", Kids: []Node{condition, matches(e)}}
		}
		chain = Node{Op: If, Kids: []Node{condition, t.stmts(clause.Body), chain}}
	}
	return Node{Op: Breakable, Kids: []Node{chain}}
}
