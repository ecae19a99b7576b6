package journal

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

const (
	// many is how many reconciles a path must have caused in vain before a rule is proposed.
	many = 20
	// keptIdle is how many different sets of causes are counted.
	keptIdle = 200
)

// idleCauses counts the reconciles that had only these causes, all from one watch, and that did nothing.
type idleCauses struct {
	places     []place
	reconciles uint64
}

func (e *evidence) countIdle(places []place) {
	if len(places) == 0 || slices.ContainsFunc(places, func(p place) bool { return p.watch != places[0].watch }) {
		return
	}
	texts := []string{}
	for _, p := range places {
		texts = append(texts, p.path+strconv.Itoa(int(p.class)))
	}
	slices.Sort(texts)
	key := strings.Join(append(texts, places[0].watch.name, places[0].watch.rule), "\n")
	if e.idle[key] == nil {
		if len(e.idle) == keptIdle {
			delete(e.idle, slices.MinFunc(slices.Collect(maps.Keys(e.idle)), func(a, b string) int {
				return cmp.Compare(e.idle[a].reconciles, e.idle[b].reconciles)
			}))
		}
		e.idle[key] = &idleCauses{places: places}
	}
	e.idle[key].reconciles++
}

// Proposal is part of a Report.
type Proposal struct {
	Watch string   `json:"watch"`
	Paths []string `json:"paths"`
	// Code is an option for the watch, in Go.
	Code string `json:"code"`
	// Saves is how many reconciles the rule would have saved so far.
	Saves uint64 `json:"saves"`
}

// propose returns a rule for the watch, if one would have saved many reconciles and lost no work.
func (e *evidence) propose(w *Watch) (_ Proposal, found bool) {
	if w.Base == "" || e.partial {
		return Proposal{}, false
	}
	ignored := sets.New[place]()
	for p, r := range e.records {
		switch {
		case p.watch != w:
		case p.class == noise && !r.harmless(): // Every rule drops noise.
			return Proposal{}, false
		case p.class == ordinary && e.mayIgnore(p):
			ignored.Insert(p)
		}
	}
	// A rare path goes, and the reconciles that it shared then no longer count for the others.
	var saves uint64
	for size := -1; size != ignored.Len(); {
		var byPlace map[place]uint64
		size = ignored.Len()
		saves, byPlace = e.saving(w, ignored)
		maps.DeleteFunc(ignored, func(p place, _ sets.Empty) bool { return byPlace[p] < many })
	}
	// A watch with a rule postpones nothing, so each such event of another path would have cost a reconcile.
	var costs uint64
	for p, r := range e.records {
		if p.watch == w && p.class > noise && !ignored.Has(p) {
			costs = max(costs, r.postponed)
		}
	}
	if saves < costs+many {
		return Proposal{}, false
	}
	proposal := Proposal{Watch: w.name, Paths: []string{}, Saves: saves - costs}
	for p := range ignored {
		proposal.Paths = append(proposal.Paths, p.path)
	}
	slices.Sort(proposal.Paths)
	proposal.Code = "builder.When(" + w.Base + ignoring(proposal.Paths) + ")"
	return proposal, true
}

// mayIgnore is false if anything at or below the place may have led to work.
func (e *evidence) mayIgnore(p place) bool {
	for other, r := range e.records {
		rest, below := strings.CutPrefix(other.path, p.path)
		if other.watch == p.watch && below && (rest == "" || rest[0] == '.' || rest[0] == '[') && !r.harmless() {
			return false
		}
	}
	_, err := fieldpath.Parse(p.path) // A map key can make it too long.
	return err == nil
}

func (e *evidence) saving(w *Watch, ignored sets.Set[place]) (total uint64, byPlace map[place]uint64) {
	byPlace = map[place]uint64{}
	for _, idle := range e.idle {
		if idle.places[0].watch == w &&
			!slices.ContainsFunc(idle.places, func(p place) bool { return p.class != noise && !ignored.Has(p) }) {
			total += idle.reconciles
			for _, p := range idle.places {
				byPlace[p] += idle.reconciles
			}
		}
	}
	return total, byPlace
}

func ignoring(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	code := ".Ignoring(\n"
	for _, path := range paths {
		code += "\t" + strconv.Quote(path) + ",\n"
	}
	return code + ")"
}
