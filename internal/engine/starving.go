package engine

import (
	"container/heap"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
)

const (
	// maxPassedOver is how many reconciles in a row may go to others while a request of low priority is due.
	maxPassedOver = 9
	// promoted is the priority that takes such a request to the front of the queue.
	promoted = math.MaxInt32
)

// starving follows the requests of negative priority in a priority queue, which serves them only when it has no others.
type starving struct {
	following atomic.Bool // there is such a request; most reconciles need no lock

	mu         sync.Mutex
	byRequest  compact.Map[reconcile.Request, *lowRequest]
	byAge      lowHeap
	added      uint64
	passedOver int
}

type lowRequest struct {
	request  reconcile.Request
	priority int
	due      time.Time // zero until the rate limiter has set the backoff
	order    uint64
	index    int // in byAge, or -1
}

// add is called before an add to the queue.
func (s *starving) add(request reconcile.Request, opts priorityqueue.AddOpts) {
	priority := ptr.Deref(opts.Priority, 0)
	if priority >= 0 && !s.following.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	low := s.byRequest.Get(request)
	if priority >= 0 {
		s.remove(low)
		return
	}
	if low == nil {
		low = &lowRequest{request: request, priority: priority, index: -1}
		s.byRequest.Set(request, low)
		s.following.Store(true)
	}
	if low.priority = max(low.priority, priority); !opts.RateLimited || opts.After > 0 {
		s.dueAfter(low, opts.After)
	}
}

// dueAfter keeps the earlier time, as the queue does.
func (s *starving) dueAfter(low *lowRequest, after time.Duration) {
	switch due := time.Now().Add(after); {
	case low.index < 0:
		s.added++
		low.due, low.order = due, s.added
		heap.Push(&s.byAge, low)
	case due.Before(low.due):
		low.due = due
		heap.Fix(&s.byAge, low.index)
	}
}

func (s *starving) remove(low *lowRequest) {
	if low == nil {
		return
	}
	if s.byRequest.Delete(low.request); low.index >= 0 {
		heap.Remove(&s.byAge, low.index)
	}
	if s.byRequest.Len() == 0 {
		s.byAge, s.passedOver = nil, 0
		s.following.Store(false)
	}
}

func (s *starving) oldest() *lowRequest {
	if len(s.byAge) == 0 || time.Now().Before(s.byAge[0].due) {
		return nil
	}
	return s.byAge[0]
}

// next returns the request that must be promoted now, if there is one.
func (s *starving) next() (_ reconcile.Request, ok bool) {
	if !s.following.Load() {
		return reconcile.Request{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	low := s.oldest()
	if low == nil || s.passedOver < maxPassedOver {
		return reconcile.Request{}, false
	}
	s.passedOver = 0
	heap.Remove(&s.byAge, low.index)
	return low.request, true
}

// taken is called for a request that has left the queue. It returns the priority that its requeue must keep.
func (s *starving) taken(request reconcile.Request, priority int) int {
	if !s.following.Load() && priority != promoted {
		return priority
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	low := s.byRequest.Get(request)
	switch oldest := s.oldest(); {
	case priority == promoted && low != nil:
		priority = low.priority
	case priority == promoted: // An event has raised its priority meanwhile.
		priority = 0
	case oldest == nil || oldest == low:
		s.passedOver = 0
	default:
		s.passedOver++
	}
	s.remove(low)
	return priority
}

// watchedLimiter tells starving when a retry falls due. Only the rate limiter knows that.
type watchedLimiter struct {
	workqueue.TypedRateLimiter[reconcile.Request]
	starving *starving
}

func (l watchedLimiter) When(request reconcile.Request) time.Duration {
	backoff := l.TypedRateLimiter.When(request)
	l.starving.mu.Lock()
	defer l.starving.mu.Unlock()
	if low := l.starving.byRequest.Get(request); low != nil {
		l.starving.dueAfter(low, backoff)
	}
	return backoff
}

// lowHeap implements heap.Interface, with the request that has been due for longest on top.
type lowHeap []*lowRequest

func (h lowHeap) Len() int { return len(h) }

func (h lowHeap) Less(i, j int) bool {
	return h[i].due.Before(h[j].due) || h[i].due.Equal(h[j].due) && h[i].order < h[j].order
}

func (h lowHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *lowHeap) Push(low any) {
	low.(*lowRequest).index = len(*h)
	*h = append(*h, low.(*lowRequest))
}

func (h *lowHeap) Pop() any {
	last := len(*h) - 1
	low := (*h)[last]
	low.index, (*h)[last], *h = -1, nil, (*h)[:last]
	return low
}
