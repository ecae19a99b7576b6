package simulation

import (
	"runtime"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxTurns ends a run that never settles.
const maxTurns = 500

// play runs until the world settles, a promise is broken, or choose ends it. Only one goroutine runs at a time.
func play(s setUp, choose chooser) *world {
	w := &world{setUp: s, choose: choose, returned: make(chan struct{})}
	w.store(&widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w", UID: uid, Generation: 1}})
	w.addReplica()
	for turns := 0; !w.over; turns++ {
		switch r := w.next(); {
		case turns == maxTurns:
			w.end("it never settles")
		case r != nil:
			time.Sleep(moment)
			r.resume()
		case !slices.ContainsFunc(w.replicas, func(r *replica) bool { return r.busy }) && w.askPerson():
		case slices.ContainsFunc(w.replicas, func(r *replica) bool { return r.busy || r.polls }):
			w.passTime()
		default:
			w.settle()
		}
	}
	for _, r := range w.replicas {
		if r.busy {
			r.resume()
		}
	}
	return w
}

func (w *world) end(violation string) { w.over, w.violation = true, violation }

// next takes the replicas in turn. One that hangs goes on only when the other has nothing left to do.
func (w *world) next() *replica {
	for _, wanted := range []delay{stalls, overdue} {
		for i := range w.replicas {
			turn := (w.turn + 1 + i) % len(w.replicas)
			if r := w.replicas[turn]; r.busy && r.delay == wanted || !r.busy && r.queued {
				w.turn = turn
				return r
			}
		}
	}
	return nil
}

func (w *world) passTime() {
	time.Sleep(long)
	for _, r := range w.replicas {
		if r.queued = r.queued || r.polls; r.delay == hangs {
			r.delay = overdue
		}
	}
}

// settle judges the world, and then gives the faults a last chance.
func (w *world) settle() {
	if len(w.lingering) > 0 {
		w.land()
	}
	if w.landed { // A drift poll comes once the resource is visible.
		w.landed = false
		time.Sleep(long)
		w.wake()
		return
	}
	if violation := w.verdict(); violation != "" {
		w.end(violation)
		return
	}
	time.Sleep(long)
	w.turn = 0
	f := w.replicas[0].nextFault(poll)
	if f.happens != nil {
		f.happens(w)
	}
	if f.dies {
		w.replicas[0].start()
	}
	w.over = !f.dies && f.happens == nil
}

// resume gives the replica one turn: a reconcile, or the rest of one, until that ends or is delayed.
func (r *replica) resume() {
	if r.busy {
		r.resumed <- struct{}{}
	} else {
		go func() {
			defer func() { r.world.returned <- struct{}{} }()
			growStack(0)
			r.reconcile()
		}()
	}
	<-r.world.returned
}

// wait ends the replica's turn.
func (r *replica) wait(d delay) {
	if d == prompt {
		return
	}
	for _, other := range r.world.replicas {
		other.queued = other.queued || d == stalls && other.polls
	}
	r.delay = d
	r.world.returned <- struct{}{}
	<-r.resumed
	r.delay = prompt
	r.exitIfOver()
}

func (r *replica) exitIfOver() {
	if r.world.over {
		r.busy = false
		runtime.Goexit()
	}
}

// growStack grows a new goroutine's stack in one step. Growing it bit by bit takes a fifth of the simulation's time.
//
//go:noinline
func growStack(i int) byte {
	var frame [24 << 10]byte
	frame[i] = 1
	return frame[0]
}
