package compare

// maxUnordered bounds the quadratic search among reordered conditions. A longer list differs if reordered.
const maxUnordered = 64

// equalMaps compares the entries that n asks for. Vacant reports whether an entry can be treated as absent.
func equalMaps[V any](a, b map[string]V, n *node, equal func(x, y V, n *node) bool, vacant func(V, *node) bool) bool {
	if n == everything {
		if len(a) != len(b) {
			return false
		}
		if len(a) == 0 { // Even an empty range costs.
			return true
		}
		for key, x := range a {
			if y, ok := b[key]; !ok || !equal(x, y, n) {
				return false
			}
		}
		return true
	}
	entry := func(key string, child *node) bool {
		if child == nothing {
			return true
		}
		x, inA := a[key]
		y, inB := b[key]
		if inA && inB {
			return equal(x, y, child)
		}
		return (!inA || !n.all && vacant(x, child)) && (!inB || !n.all && vacant(y, child))
	}
	if n.other == nothing {
		for key, child := range n.children {
			if !entry(key, child) {
				return false
			}
		}
		return true
	}
	for key := range a {
		if !entry(key, n.child(key)) {
			return false
		}
	}
	for key := range b {
		if _, done := a[key]; !done && !entry(key, n.child(key)) {
			return false
		}
	}
	return true
}

// equalOrdered compares two lists index by index. The extra elements of the longer list must be vacant.
func equalOrdered(lenA, lenB int, same func(i, j int) bool, vacant func(i int) bool) bool {
	for i := range max(lenA, lenB) {
		if shared := i < min(lenA, lenB); shared && !same(i, i) || !shared && !vacant(i) {
			return false
		}
	}
	return true
}

// equalUnordered pairs off the elements that count in two lists.
func equalUnordered(lenA, lenB int, same func(i, j int) bool, countsA, countsB func(int) bool) bool {
	start := 0
	for start < min(lenA, lenB) && (same(start, start) || !countsA(start) && !countsB(start)) {
		start++
	}
	if lenB-start > maxUnordered {
		return false
	}
	var paired [maxUnordered]bool
	for i := start; i < lenA; i++ {
		if !countsA(i) {
			continue
		}
		j := start
		for j < lenB && (paired[j-start] || !same(i, j)) {
			j++
		}
		if j == lenB {
			return false
		}
		paired[j-start] = true
	}
	for j := start; j < lenB; j++ {
		if !paired[j-start] && countsB(j) {
			return false
		}
	}
	return true
}
