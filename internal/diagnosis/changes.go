package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

const (
	reorderings = 3
	fightRounds = 3
	fightWindow = 10 * time.Minute
	// maxFields is how many paths of one object are followed.
	maxFields = 16
)

// Write is a write that has changed an object.
type Write struct {
	Object
	// Before is the object as it was cached, and After is the reply in the same Go type. Neither may be kept.
	Before, After client.Object
	Changes       []compare.Change
	// Status is true for a write of that subresource.
	Status bool
	// Own is true if it is the request's own object.
	Own bool
	// Transformed is true if the cache may have stripped fields from Before.
	Transformed bool
	// Generation returns that of the request's own object, or its resourceVersion if it has none.
	Generation func() int64
	// ChangedByOthers reports whether another writer's change of the path has woken the reconcile. It is nil while an
	// audit edits the object, which is no fight.
	ChangedByOthers func(path string) bool
}

type writtenBy struct {
	request client.ObjectKey
	Object
}

// history is what one request has lately done to one object.
type history struct {
	uid       types.UID
	fields    []field
	reordered []reordering
}

// field is a path that the request has changed.
type field struct {
	path       fieldpath.Path
	from, left uint64 // hashes of the values before and after that change
	version    string // of the object after it
	rounds     []time.Time
	answered   bool // the first round is known to have followed another writer's change
}

type reordering struct {
	path       string
	version    string
	generation int64
	count      int
}

// Changed is called after a write that has changed an object.
func (d *Detector) Changed(r *Run, w Write) {
	changes := w.own()
	lists := ReorderedLists(w.Before, w.After, changes, r.Began)
	var generation int64
	if len(lists) > 0 {
		generation = w.Generation()
	}
	var steps []step
	if len(lists) == 0 && w.ChangedByOthers != nil {
		steps = stepsOf(w, changes)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range changes {
		s := row{sign: sign{Loop, w.Object, c.Text}}
		if c.Restamps(r.Began) {
			s.restamp = restamp{c.Form, c.Elements, c.To.Nanosecond() != 0}
		}
		r.leave(s)
	}
	id := writtenBy{r.Request, w.Object}
	h := d.histories.get(id)
	if h == nil || h.uid != w.After.GetUID() {
		h = &history{uid: w.After.GetUID()}
	}
	found := Diagnosis{Request: r.Request, Kind: w.Kind, Name: w.Key.Name}
	for _, path := range lists {
		if count := h.reorder(w, path, generation); count >= reorderings {
			found.Reason, found.Path, found.Count = Reordered, path, count
			d.raise(found)
		}
	}
	for _, s := range steps {
		if h.change(w, s) {
			found.Reason, found.Path, found.Count, found.Manager = Fight, s.Text, fightRounds, rival(w, s.Change)
			d.raise(found)
		}
	}
	h.catchUp(w)
	if len(h.fields)+len(h.reordered) > 0 {
		d.histories.put(id, h)
	}
}

// ChangedUnseen is called after a write that may have changed an object in any way.
func (d *Detector) ChangedUnseen(r *Run, obj Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if h := d.histories.get(writtenBy{r.Request, obj}); h != nil {
		h.fields = nil
	}
}

// own returns the changes that the write can have made. The cache may lack another writer's changes of the other part.
func (w Write) own() []compare.Change {
	inOtherPart := func(c compare.Change) bool { return c.In("status") != w.Status }
	changes := slices.DeleteFunc(slices.Clone(w.Changes), func(c compare.Change) bool {
		if c.Path.Is("metadata", "generation") {
			return true
		}
		// What the cache strips looks as if each write added it, unless an event has shown another writer remove it.
		return w.Transformed && isAbsent(w.Before, c.Path) && (w.ChangedByOthers == nil || !w.ChangedByOthers(c.Text))
	})
	// A kind with no status subresource has its status written with the rest.
	if w.Status || slices.ContainsFunc(changes, func(c compare.Change) bool { return !inOtherPart(c) }) {
		return slices.DeleteFunc(changes, inOtherPart)
	}
	if w.Before.GetGeneration() == w.After.GetGeneration() {
		return nil
	}
	return changes
}

// shows reports whether the cached object was at least at this version.
func (w Write) shows(version string) bool {
	order := object.OrderOf(w.Before.GetResourceVersion(), version)
	return order == object.Same || order == object.Newer
}

// ReorderedLists returns the lists whose order a write has changed, if it has changed nothing else but timestamps,
// labels and annotations. Those often hold a hash of the list.
func ReorderedLists(before, after client.Object, changes []compare.Change, began time.Time) (lists []string) {
	for _, c := range changes {
		at, explained := reordered(fieldpath.Root(before), fieldpath.Root(after), c.Path, 0)
		if !explained && !c.Restamps(began) && !isLabelOrAnnotation(c.Path) {
			return nil
		}
		if list := c.Path[:at]; explained && !slices.Contains(lists, list.String()) {
			lists = append(lists, list.String())
		}
	}
	return lists
}

// reorder returns how often the list has been reordered while the request's own spec stayed the same.
func (h *history) reorder(w Write, path string, generation int64) int {
	i := slices.IndexFunc(h.reordered, func(r reordering) bool { return r.path == path })
	if i < 0 {
		h.reordered = append(h.reordered[max(len(h.reordered)+1-maxFields, 0):], reordering{path: path})
		i = len(h.reordered) - 1
	}
	r := &h.reordered[i]
	if r.count > 0 && !w.shows(r.version) {
		return 0 // It is the same change, seen against a stale cache.
	}
	if w.Own && w.After.GetGeneration() > 0 { // This write may have moved it.
		generation = w.Before.GetGeneration()
	}
	if r.generation != generation {
		r.count = 0
	}
	if r.count, r.generation, r.version = r.count+1, generation, w.After.GetResourceVersion(); w.Own {
		r.generation = cmp.Or(w.After.GetGeneration(), generation)
	}
	return r.count
}

// step is a change that may be one round of a fight.
type step struct {
	compare.Change
	from, to uint64
	answers  bool // another writer's change of the path woke the reconcile
}

func stepsOf(w Write, changes []compare.Change) (steps []step) {
	for _, c := range changes {
		if c.Noise || c.Form == compare.Stamp || len(steps) == maxFields ||
			slices.ContainsFunc(steps, func(s step) bool { return s.Text == c.Text }) {
			continue
		}
		to, empty := hashAt(w.After, c.Path)
		if empty && w.Own && !c.In("status") {
			continue // A person sets such a field as a command, and the controller clears it when that is done.
		}
		from, _ := hashAt(w.Before, c.Path)
		steps = append(steps, step{c, from, to, w.ChangedByOthers(c.Text)})
	}
	return steps
}

// change notes a step, and reports whether it completes a fight.
func (h *history) change(w Write, s step) bool {
	i := slices.IndexFunc(h.fields, func(f field) bool { return slices.Equal(f.path, s.Path) })
	if i < 0 {
		h.fields = append(h.fields[max(len(h.fields)+1-maxFields, 0):], field{path: s.Path})
		i = len(h.fields) - 1
	}
	f := &h.fields[i]
	switch known := f.version != ""; {
	case known && !w.shows(f.version):
		return false
	case !known, s.from == f.left, s.to != f.left:
		f.rounds, f.answered = f.rounds[:0], s.answers && (!known || s.from != f.left)
	case !f.answered && s.from != f.from:
		f.rounds, f.answered = f.rounds[:0], true
	default:
		f.answered = true
	}
	f.rounds = append(f.rounds[max(len(f.rounds)+1-fightRounds, 0):], time.Now())
	f.from, f.left, f.version = s.from, s.to, w.After.GetResourceVersion()
	return len(f.rounds) == fightRounds && time.Since(f.rounds[0]) <= fightWindow
}

// catchUp reads the fields that this write may have changed without a visible difference, because the cache was stale.
func (h *history) catchUp(w Write) {
	for i := range h.fields {
		if f := &h.fields[i]; f.version != w.After.GetResourceVersion() && !w.shows(f.version) {
			f.left, _ = hashAt(w.After, f.path)
			f.version = w.After.GetResourceVersion()
		}
	}
}

// rival returns the field manager that owned the path before the write took it over, or "".
func rival(w Write, c compare.Change) string {
	changes := []compare.Change{c}
	ours := object.Managers(changes, w.After)
	for _, manager := range object.Managers(changes, w.Before) {
		if !slices.Contains(ours, manager) {
			return manager
		}
	}
	return ""
}
