package postpone

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

const second, minute = time.Second, time.Minute

// rig is a Postponer on synctest's clock, with one request at hand.
type rig struct {
	*WithT
	*Postponer
	request reconcile.Request
}

func inBubble(t *testing.T, config Config, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&rig{WithT: NewWithT(t), Postponer: New(config)}) })
}

var (
	instrumented = Config{Instrumented: true}
	forWatch     = Watch{Name: "For", Primary: true}

	idle   = Outcome{}
	work   = Outcome{Wrote: true, Worked: true}
	wrote  = Outcome{Wrote: true}
	failed = Outcome{Wrote: true, Failed: true, Retry: true}
)

// changing returns another writer's update of the For object. A path's last word gives its form.
func changing(paths ...string) Update {
	u := Update{Watch: forWatch}
	for _, text := range paths {
		c := compare.Change{Path: fieldpath.MustParse(text)[0], Text: text, Elements: 1}
		c.Noise = strings.HasSuffix(text, "noise")
		if strings.HasSuffix(text, "time") {
			c.Form, c.To = compare.Stamp, time.Now()
		} else if strings.HasSuffix(text, "message") {
			c.Form = compare.Message
		}
		u.Changes = append(u.Changes, c)
	}
	return u
}

func (u Update) by(writer Writer) Update {
	u.Writer, u.Alone = writer, writer == Own
	return u
}

func (u Update) of(uid types.UID) Update {
	u.Object.UID = uid
	return u
}

var beat = changing("status.beat")

func (r *rig) decide(u Update) Verdict { return r.Decide(r.request, u).Verdict }

func (r *rig) reconcile(o Outcome) { r.End(r.Begin(r.request, Start{}), o) }

// age repeats the updates for so long, each with an idle reconcile, and ends just after one.
func (r *rig) age(total time.Duration, updates ...Update) {
	for ; ; total -= 30 * second {
		for _, u := range updates {
			r.decide(u)
			r.reconcile(idle)
		}
		if total <= 0 {
			return
		}
		time.Sleep(30 * second)
	}
}

// step is a reconcile that takes 100 ms, and the event from its write.
func (r *rig) step(o Outcome, writer Writer, paths ...string) Decision {
	run := r.Begin(r.request, Start{})
	time.Sleep(100 * time.Millisecond)
	r.End(run, o)
	return r.Decide(r.request, changing(paths...).by(writer))
}

func TestWhichUpdatesMayBePostponed(t *testing.T) {
	const adaptive = time.Hour
	paths := []string{"status.noise", "status.beat", "metadata.labels[a]", "spec.size", "metadata.generation"}
	for name, c := range map[string]struct {
		config Config
		watch  Watch
		count  int // of the paths
	}{
		"For by default":                 {Config{}, Watch{Primary: true}, 2},
		"another watch by default":       {Config{}, Watch{}, 1},
		"For under Adaptive":             {Config{Adaptive: adaptive}, Watch{Primary: true}, 3},
		"another watch under Adaptive":   {Config{Adaptive: adaptive}, Watch{}, 5},
		"with predicates":                {Config{}, Watch{Primary: true, Choice: Predicates}, 0},
		"with predicates under Adaptive": {Config{Adaptive: adaptive}, Watch{Choice: Predicates}, 5},
		"with When or Loud":              {Config{Adaptive: adaptive}, Watch{Choice: Stated}, 0},
		"under ObserveOnly":              {Config{Adaptive: adaptive, ObserveOnly: true}, Watch{}, 0},
	} {
		for i, path := range paths {
			u := changing("status.noise", path)
			u.Watch = c.watch
			NewWithT(t).Expect(c.config.MayPostpone(u)).To(Equal(i < c.count), "%s, %s", name, path)
		}
	}
}

func TestTheIntervalIsATenthOfThePathsAge(t *testing.T) {
	for _, c := range []struct{ adaptive, age, sinceRun, want time.Duration }{
		{0, minute, 0, 6 * second},
		{0, time.Hour, 0, minute},
		{0, time.Hour, 45 * second, 15 * second},
		{0, time.Hour, minute, 0},
		{20 * second, time.Hour, 0, 20 * second},
		{time.Hour, time.Hour, 0, 6 * minute},
	} {
		inBubble(t, Config{Instrumented: true, Adaptive: c.adaptive}, func(r *rig) {
			r.age(c.age, beat)
			time.Sleep(c.sinceRun)
			r.Expect(r.Decide(r.request, beat).Wait).To(Equal(c.want), "%+v", c)
		})
	}
}

func TestWhatRunsAtOnceAmongRepeats(t *testing.T) {
	noise, urgent, otherWatch, otherCondition := changing("status.noise"), beat, beat, changing("status.beat")
	urgent.Urgent, otherWatch.Watch.Name, otherCondition.Changes[0].Condition = true, "another", "Ready"
	nothing := func(*rig) {}
	for name, c := range map[string]struct {
		first  func(*rig)
		update Update
		want   Verdict
	}{
		"not a repeat":                   {nothing, beat, Repeat},
		"a new path":                     {nothing, changing("status.phase"), Run},
		"a new path beside a repeat":     {nothing, changing("status.beat", "status.phase"), Run},
		"the path in another object":     {nothing, beat.of("another"), Run},
		"not noise in another object":    {nothing, noise.of("another"), Repeat},
		"the path in another watch":      {nothing, otherWatch, Run},
		"the path in another condition":  {nothing, otherCondition, Run},
		"too many paths":                 {nothing, Update{Watch: forWatch, Changes: beat.Changes, Many: true}, Run},
		"an urgent update":               {nothing, urgent, Run},
		"an update with no known path":   {nothing, changing(), Run},
		"the request's own write":        {nothing, beat.by(Own), Run},
		"a write that it has claimed":    {nothing, beat.by(Claimed), Run},
		"the path for another request":   {func(r *rig) { r.request.Name = "another" }, beat, Run},
		"a path that has been still":     {func(r *rig) { time.Sleep(2 * minute); r.reconcile(idle) }, beat, Run},
		"not one that was almost":        {func(r *rig) { time.Sleep(119 * second); r.reconcile(idle) }, beat, Repeat},
		"the next change after work":     {func(r *rig) { r.reconcile(work) }, beat, Run},
		"the next change after an error": {func(r *rig) { r.reconcile(failed) }, beat, Run},
		"not after a write without work": {func(r *rig) { r.reconcile(wrote) }, beat, Repeat},
		"the first after a deletion":     {func(r *rig) { r.Forget(r.request) }, beat, Run},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, instrumented, func(r *rig) {
				r.age(10*minute, beat, noise)
				c.first(r)
				r.Expect(r.decide(c.update)).To(Equal(c.want))
			})
		})
	}
}

func TestAPathKeepsItsAgeAfterWorkAndRepeatsOnceItsReconcileHasEnded(t *testing.T) {
	inBubble(t, instrumented, func(r *rig) {
		r.age(10*minute, beat)
		r.reconcile(work)
		r.Expect([]Verdict{r.decide(beat), r.decide(beat)}).To(HaveEach(Run))
		run := r.Begin(r.request, Start{})
		r.Expect(r.decide(beat)).To(Equal(Run))
		r.End(run, idle)
		r.Expect(r.Decide(r.request, beat)).To(Equal(Decision{Repeat, minute}))
	})
}

func TestAnUpdateDuringAReconcileIsOverdueIfThatDoesWork(t *testing.T) {
	for outcome, want := range map[Outcome]bool{idle: false, wrote: false, work: true, failed: true} {
		inBubble(t, instrumented, func(r *rig) {
			r.age(10*minute, beat)
			r.Expect(r.End(r.Begin(r.request, Start{}), outcome)).To(BeFalse(), "nothing was postponed")
			r.age(0, beat)
			run := r.Begin(r.request, Start{})
			r.Expect(r.decide(beat)).To(Equal(Repeat))
			r.Expect(r.End(run, outcome)).To(Equal(want))
		})
	}
}

func TestTheManagersClientRunsAtOnceForAHundredChanges(t *testing.T) {
	inBubble(t, instrumented, func(r *rig) {
		r.age(10*minute, beat)
		r.Expect(r.Background(r.request, beat)).To(BeFalse())
		for range 100 {
			r.Expect(r.decide(beat.by(Manager))).To(Equal(Run))
			r.reconcile(idle)
		}
		r.Expect([]Verdict{r.decide(beat.by(Manager)), r.decide(beat.by(Claimed))}).To(HaveEach(Repeat))
		r.Expect(r.Background(r.request, beat)).To(BeTrue())
		r.Expect(r.Background(r.request, changing("status.beat", "status.phase"))).To(BeFalse())
	})
}

func TestWhatIsEvidence(t *testing.T) {
	spec := changing("spec.size")
	// once is a reconcile that covers the beat and these updates.
	once := func(s Start, o Outcome, others ...Update) func(*rig) {
		return func(r *rig) {
			for _, u := range append(others, beat) {
				r.decide(u)
			}
			r.End(r.Begin(r.request, s), o)
		}
	}
	times := func(n int, f func(*rig)) []func(*rig) { return slices.Repeat([]func(*rig){f}, n) }
	works, idles := times(1, once(Start{}, work)), once(Start{}, idle)
	specWorks := times(1, func(r *rig) { r.decide(spec); r.reconcile(work) })
	later := times(1, func(*rig) { time.Sleep(5 * time.Hour) })
	for name, c := range map[string]struct {
		steps   []func(*rig)
		matters bool
	}{
		"work":                         {works, true},
		"no work":                      {times(1, idles), false},
		"work once in 99":              {slices.Concat(works, times(98, idles)), true},
		"work once in 101":             {slices.Concat(works, times(100, idles)), false},
		"old work":                     {slices.Concat(works, later, times(5, idles)), false},
		"new work after old idleness":  {slices.Concat(times(1000, idles), later, works), true},
		"work beside a new path":       {times(1, once(Start{}, work, spec)), true},
		"work beside one that matters": {slices.Concat(specWorks, times(1, once(Start{}, work, spec))), false},
		"work that it never leads to alone": {slices.Concat(times(1, once(Start{}, work, spec)), times(10, idles),
			times(5, once(Start{}, work, spec)), times(90, idles)), false},
		"work beside an own event":      {times(1, once(Start{}, work, changing("status.phase").by(Own))), false},
		"work beside unknown paths":     {times(1, once(Start{}, work, changing())), false},
		"work beside a create":          {times(1, once(Start{Pathless: true}, work)), false},
		"work in a requeue or a retry":  {times(1, once(Start{Timer: true}, work)), false},
		"an error":                      {times(1, once(Start{}, Outcome{Worked: true, Failed: true})), false},
		"work, and then many errors":    {slices.Concat(works, times(200, once(Start{}, failed))), true},
		"work that asks for a requeue":  {times(1, once(Start{}, Outcome{Worked: true, Requeue: true})), true},
		"work that was swept with time": {slices.Concat(works, later, later, times(1, (*rig).sweep)), false},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, instrumented, func(r *rig) {
				for _, step := range c.steps {
					step(r)
				}
				r.Expect(r.matters("status.beat")).To(Equal(c.matters))
				// The evidence holds for every request. These reconciles are requeues, which add none.
				r.request.Name = "another"
				once(Start{Timer: true}, idle)(r)
				time.Sleep(minute)
				once(Start{Timer: true}, idle)(r)
				r.Expect(r.decide(beat) == Run).To(Equal(c.matters))
			})
		})
	}
}

func (r *rig) sweep() { r.Sweep() }

func TestWhatARestampWakes(t *testing.T) {
	requeued := Outcome{Wrote: true, Requeue: true}
	for name, c := range map[string]struct {
		outcome Outcome
		writer  Writer
		path    string
		want    []Verdict // for the events of reconciles in a row
	}{
		"a time":                       {wrote, Own, "status.time", []Verdict{Run, Drop, Run, Drop}},
		"a time beside work":           {work, Own, "status.time", []Verdict{Run, Run, Run}},
		"a message":                    {wrote, Own, "status.message", []Verdict{Run, Run, Run}},
		"a message and a requeue":      {requeued, Own, "status.message", []Verdict{Run, Drop}},
		"a message and a Requeue":      {Outcome{Wrote: true, Retry: true}, Own, "status.message", []Verdict{Run, Run}},
		"a message and an error":       {failed, Own, "status.message", []Verdict{Drop, Drop}},
		"a message and no retry":       {Outcome{Wrote: true, Failed: true}, Own, "status.message", []Verdict{Run, Run}},
		"another value and an error":   {failed, Own, "status.phase", []Verdict{Run, Run}},
		"a time that may be another's": {wrote, Claimed, "status.time", []Verdict{Run, Loop, Loop}},
		"the same, and an error":       {failed, Claimed, "status.time", []Verdict{Run, Loop}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, instrumented, func(r *rig) {
				var got []Verdict
				for range c.want {
					got = append(got, r.step(c.outcome, c.writer, c.path).Verdict)
				}
				r.Expect(got).To(Equal(c.want))
			})
		})
	}
}

func TestOnlyARestampOfTheSameFieldsIsDropped(t *testing.T) {
	inBubble(t, instrumented, func(r *rig) {
		stamp := func(path string, element uint32) Verdict {
			r.reconcile(wrote)
			u := changing(path).by(Own)
			u.Changes[0].Elements = 1 << element
			return r.decide(u)
		}
		r.Expect([]Verdict{stamp("status.a.time", 0), stamp("status.b.time", 0), stamp("status.b.time", 1)}).To(HaveEach(Run))
		r.Expect(stamp("status.a.time", 0)).To(Equal(Drop))
	})
}

func TestARestampDuringItsReconcileIsDecidedAfterwards(t *testing.T) {
	inBubble(t, instrumented, func(r *rig) {
		run := r.Begin(r.request, Start{})
		r.Expect(r.decide(changing("status.time", "status.phase").by(Own))).To(Equal(Run))
		for range maxAskAgain {
			r.Expect(r.decide(changing("status.time").by(Own))).To(Equal(AskAgain))
		}
		r.Expect(r.decide(changing("status.time").by(Own))).To(Equal(Run))
		r.End(run, failed)
		r.Expect(r.decide(changing("status.time").by(Own))).To(Equal(Drop))
	})
}

func TestWhatIsALoop(t *testing.T) {
	counts := func(r *rig) Decision { return r.step(work, Own, "status.count") }
	for name, c := range map[string]struct {
		before func(*rig) Decision // 99 times
		then   func(*rig) Decision
		want   Verdict
	}{
		"a path in 100 reconciles": {counts, counts, Loop},
		"beside another path": {counts, func(r *rig) Decision {
			r.decide(changing("status.phase").by(Own))
			return r.step(work, Own, "status.count", "status.phase")
		}, Loop},
		"not beside a new path": {counts, func(r *rig) Decision {
			return r.step(work, Own, "status.count", "status.phase")
		}, Run},
		"not after a reconcile without it": {counts, func(r *rig) Decision { r.reconcile(idle); return counts(r) }, Run},
		"after one that failed":            {counts, func(r *rig) Decision { r.reconcile(failed); return counts(r) }, Loop},
		"after one that met a conflict": {counts, func(r *rig) Decision {
			r.reconcile(Outcome{Wrote: true, Conflict: true})
			return counts(r)
		}, Loop},
		"not twice in one reconcile": {counts, func(r *rig) Decision {
			return r.Decide(r.request, changing("status.count").by(Own))
		}, Run},
		"not another writer's change": {counts, func(r *rig) Decision {
			counts(r)
			return r.Decide(r.request, changing("status.count"))
		}, Run},
		"even if the path matters": {counts, func(r *rig) Decision {
			other := rig{r.WithT, r.Postponer, reconcile.Request{NamespacedName: types.NamespacedName{Name: "another"}}}
			other.decide(changing("status.count"))
			other.reconcile(work)
			r.Expect(r.matters("status.count")).To(BeTrue())
			return counts(r)
		}, Loop},
		"messages": {func(r *rig) Decision { return r.step(wrote, Own, "status.message") },
			func(r *rig) Decision { return r.step(wrote, Own, "status.message") }, Loop},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, instrumented, func(r *rig) {
				for range 99 {
					r.Expect(c.before(r).Verdict).To(Equal(Run))
				}
				r.Expect(c.then(r).Verdict).To(Equal(c.want))
			})
		})
	}
}

func TestWhatIsGuessedWithoutInstrument(t *testing.T) {
	count := changing("status.count")
	for name, c := range map[string]struct {
		round func(*rig) Verdict
		want  Verdict // in the 50th round. A guessed write never becomes a repeat.
	}{
		"an update during a reconcile": {func(r *rig) Verdict {
			run := r.Begin(r.request, Start{})
			defer r.End(run, idle)
			return r.decide(count)
		}, Run},
		"one within a second after it": {func(r *rig) Verdict {
			r.reconcile(idle)
			time.Sleep(999 * time.Millisecond)
			return r.decide(count)
		}, Run},
		"not a later one": {func(r *rig) Verdict {
			r.reconcile(idle)
			time.Sleep(second)
			return r.decide(count)
		}, Repeat},
		"the second too": {func(r *rig) Verdict {
			r.reconcile(idle)
			r.decide(changing("status.phase"))
			return r.decide(count)
		}, Run},
		"not one that is repeating": {func(r *rig) Verdict {
			r.reconcile(idle)
			r.decide(changing("spec.size"))
			r.Expect(r.decide(beat)).To(Equal(Repeat))
			return r.decide(count)
		}, Run},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, Config{}, func(r *rig) {
				r.age(10*minute, beat)
				for range 49 {
					c.round(r)
					time.Sleep(second)
				}
				r.Expect(c.round(r)).To(Equal(c.want))
			})
		})
	}
}

func TestWritersThatTakeTurnsAreNotGuessedForEver(t *testing.T) {
	inBubble(t, Config{}, func(r *rig) {
		var verdicts []Verdict
		for i := range 100 {
			verdicts = append(verdicts, r.step(idle, Other, fmt.Sprint("status.writer", i%2)).Verdict)
		}
		r.Expect(verdicts).To(Equal(append(slices.Repeat([]Verdict{Run}, 99), Loop)))
	})
}

func TestAllThatIsKeptIsBoundedAndReleased(t *testing.T) {
	inBubble(t, Config{Instrumented: true}, func(r *rig) {
		r.reconcile(idle)
		r.Expect(r.requests.Len()).To(BeZero())

		for i := range 5000 {
			r.decide(changing(fmt.Sprint("status.key", i)))
		}
		h := r.requests.Get(r.request)
		r.Expect([]int{len(h.paths), len(h.covers), r.evidence.Len()}).To(Equal([]int{4096, maxCovers, maxRecords}))
		time.Sleep(minute)
		r.reconcile(idle)
		r.Expect([]Verdict{r.decide(changing("status.key4095")), r.decide(changing("status.key4096"))}).
			To(Equal([]Verdict{Repeat, Run}))

		time.Sleep(2 * minute)
		r.Sweep()
		r.Expect([]int{r.requests.Len(), r.evidence.Len()}).To(Equal([]int{1, maxRecords / 2}), "it is still to run")
		r.reconcile(wrote)
		time.Sleep(kept)
		r.Sweep()
		r.Expect([]int{r.requests.Len(), r.evidence.Len()}).To(HaveEach(0))
	})
}

func (p *Postponer) matters(path string) bool {
	for at, r := range p.evidence.All() {
		if at.path == path && r.matters() {
			return true
		}
	}
	return false
}
