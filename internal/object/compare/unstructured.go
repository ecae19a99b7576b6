package compare

import "reflect"

func equalJSONMaps(a, b map[string]any, n *node, depth int) bool {
	return equalMaps(a, b, n, func(x, y any, n *node) bool { return equalAny(x, y, n, depth+1) }, vacantJSON)
}

func vacantJSON(v any, n *node) bool { return n.vacant(reflect.ValueOf(v)) }

func equalAny(a, b any, n *node, depth int) bool {
	if n == nothing {
		return true
	}
	if depth > maxDepth {
		return false
	}
	if a == nil || b == nil {
		return a == b || !n.all && vacantJSON(a, n) && vacantJSON(b, n)
	}
	switch x := a.(type) {
	case string, bool, int64, float64:
		return a == b
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && equalJSONMaps(x, y, n, depth)
	case []any:
		y, ok := b.([]any)
		return ok && equalJSONLists(x, y, n, depth)
	}
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	return x.Type() == y.Type() && wholeValues.plan(x.Type()).equal(address(x), address(y), depth)
}

func equalJSONLists(a, b []any, n *node, depth int) bool {
	element := n.element()
	same := func(i, j int) bool { return equalAny(a[i], b[j], element, depth+1) }
	if n.unordered {
		counts := func(v any) bool {
			condition, _ := v.(map[string]any)
			name, _ := condition["type"].(string)
			return n.countsType(name)
		}
		return equalUnordered(len(a), len(b), same,
			func(i int) bool { return counts(a[i]) }, func(j int) bool { return counts(b[j]) })
	}
	longer := a
	if len(b) > len(a) {
		longer = b
	}
	return equalOrdered(len(a), len(b), same, func(i int) bool { return !n.all && vacantJSON(longer[i], element) })
}
