package engine

import (
	"container/heap"
	"time"
)

// alarm is one timer for all parked requests. A timer for each would take more memory than the rest of its request.
type alarm struct {
	due   []*parked // a heap, by until
	timer *time.Timer
}

func (a *alarm) Len() int           { return len(a.due) }
func (a *alarm) Less(i, j int) bool { return a.due[i].until.Before(a.due[j].until) }

func (a *alarm) Swap(i, j int) {
	a.due[i], a.due[j] = a.due[j], a.due[i]
	a.due[i].index, a.due[j].index = int32(i), int32(j)
}

func (a *alarm) Push(p any) {
	p.(*parked).index = int32(len(a.due))
	a.due = append(a.due, p.(*parked))
}

func (a *alarm) Pop() any {
	last := len(a.due) - 1
	p := a.due[last]
	if a.due[last], a.due = nil, a.due[:last]; last == 0 {
		a.due = nil
	}
	return p
}

// add makes the timer call ring no later than when p is due.
func (a *alarm) add(p *parked, ring func()) {
	if heap.Push(a, p); a.timer == nil {
		a.timer = time.AfterFunc(time.Until(p.until), ring)
	} else if p.index == 0 {
		a.timer.Reset(time.Until(p.until))
	}
}

func (a *alarm) remove(p *parked) { heap.Remove(a, int(p.index)) }

// next returns a request that is due. If there is none, it sets the timer for the first that will be.
func (a *alarm) next() *parked {
	if len(a.due) == 0 {
		return nil
	}
	if wait := time.Until(a.due[0].until); wait > 0 {
		a.timer.Reset(wait)
		return nil
	}
	return a.due[0]
}
