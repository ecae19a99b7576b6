package compare

import "reflect"

func equalJSONMaps(a, b map[string]any, n *node) bool {
	return equalMaps(a, b, n, equalJSON, vacantJSON)
}

func equalJSON(a, b any, n *node) bool { return equalAny(a, b, n, 0) }

func vacantJSON(v any, n *node) bool { return n.vacant(reflect.ValueOf(v)) }

func equalAny(a, b any, n *node, depth int) bool {
	if n == nothing {
		return true
	}
	if a == nil || b == nil {
		return a == b || !n.all && vacantJSON(a, n) && vacantJSON(b, n)
	}
	switch x := a.(type) {
	case string, bool, int64, float64:
		return a == b
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && equalJSONMaps(x, y, n)
	case []any:
		y, ok := b.([]any)
		return ok && equalJSONLists(x, y, n)
	}
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	return x.Type() == y.Type() && wholeValues.plan(x.Type()).equal(address(x), address(y), depth)
}

func equalJSONLists(a, b []any, n *node) bool {
	element := n.element()
	same := func(i, j int) bool { return equalJSON(a[i], b[j], element) }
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
