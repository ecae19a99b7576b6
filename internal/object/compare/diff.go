package compare

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// maxDiffDepth is where a reported path stops. It still covers all below it.
const maxDiffDepth = 24

// Diff is DiffPaths, with the paths as text.
func (p *Part) Diff(a, b runtime.Object, limit int) (texts []string, more bool) {
	paths, more := p.DiffPaths(a, b, limit)
	return fieldpath.Strings(paths), more
}

// DiffPaths names up to limit paths at which a and b differ in this part, and says whether there are more.
// It converts both objects, so it is for explaining a verdict, not for reaching one.
func (p *Part) DiffPaths(a, b runtime.Object, limit int) (paths []fieldpath.Path, more bool) {
	before, after := JSON(a), JSON(b)
	if before == nil || after == nil {
		return nil, true
	}
	d := differ{limit: limit}
	d.maps(before, after, p.root, nil)
	if len(d.paths) > limit {
		return d.paths[:limit], true
	}
	return d.paths, false
}

type differ struct {
	limit int
	paths []fieldpath.Path
}

func (d *differ) values(a, b any, n *node, at fieldpath.Path) {
	if len(d.paths) > d.limit || equalAny(a, b, n, 0) {
		return
	}
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case len(at) >= maxDiffDepth:
		d.found(at)
	case (isMapA || a == nil) && (isMapB || b == nil) && len(mapA)+len(mapB) > 0:
		d.maps(mapA, mapB, n, at)
	case len(listA) == len(listB) && len(listA) > 0:
		for i := range listA {
			d.values(listA[i], listB[i], n.element(), append(at, fieldpath.Step{Each: true}))
		}
	default:
		d.found(at)
	}
}

func (d *differ) maps(a, b map[string]any, n *node, at fieldpath.Path) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		x, inA := a[key]
		y, inB := b[key]
		child, below := n.child(key), append(at, fieldpath.Step{Name: key, Key: keyed(at)})
		if x == nil && y == nil && inA != inB && n.all && child != nothing { // A null was added or removed.
			d.found(below)
		}
		d.values(x, y, child, below)
	}
}

// keyed reports whether the entries of the map at this path are written in brackets.
func keyed(at fieldpath.Path) bool {
	return at.Is("metadata", "labels") || at.Is("metadata", "annotations") || at.Is("data")
}

func (d *differ) found(at fieldpath.Path) {
	path := at.Whole()
	if !slices.ContainsFunc(d.paths, func(known fieldpath.Path) bool { return slices.Equal(known, path) }) {
		d.paths = append(d.paths, slices.Clone(path))
	}
}
