package explore

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/internal/fault"
)

// manner is how a write is broken. It is a part of the fault's name.
type manner string

const (
	fail        manner = "fail"
	crashBefore manner = "crash before"
	crashAfter  manner = "crash"
	stale       manner = "stale"
)

type plannedFault struct {
	name   string
	step   int
	manner manner
	write  namedWrite
	number int // of the write among those of its step
}

// injector keeps the operator's writes of one step, and breaks one of them.
type injector struct {
	tracker *settle.Tracker
	judge   *effect.Judge
	naming  *naming

	mu        sync.Mutex
	writes    []write
	armed     *plannedFault
	struck    manner // until it has been dealt with
	mayExit   bool   // the operator may answer the fault by giving up, once
	interrupt func() // ends the wait for the operator
}

func (in *injector) note(w effect.Write) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !w.StandIn && len(w.Paths) > 0 && w.Method != "" {
		in.writes = append(in.writes, write{Write: w})
	}
}

// with calls change under the lock.
func (in *injector) with(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
}

// excusesExit reports whether a fault may have made the operator give up. A cluster would then start it again.
func (in *injector) excusesExit() (excused bool) {
	in.with(func() {
		if excused, in.mayExit = in.mayExit, false; excused {
			in.struck = crashAfter
			in.interrupt()
		}
	})
	return excused
}

// connection is one start of the operator's line to the API server.
type connection struct {
	*injector
	alive   context.Context
	crash   func()
	sending sync.RWMutex // held for reading by each write that is on its way
}

func (c *connection) wrap(next http.RoundTripper) http.RoundTripper {
	return fault.Transport(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodGet {
			c.sending.RLock()
			defer c.sending.RUnlock()
		}
		switch {
		case c.alive.Err() != nil:
			return fault.HangUp(req, next)
		case req.Method == http.MethodGet:
			return next.RoundTrip(req)
		}
		// A write that is given up may land at any time, even in the next trial.
		req = req.WithContext(context.WithoutCancel(req.Context()))
		die := func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			c.crash()
			return fault.HangUp(req, next)
		}
		switch how, writes := c.strike(req, next); how {
		case fail:
			return fault.Fail(req, next)
		case crashBefore:
			return die(req, next)
		case crashAfter:
			for _, w := range writes {
				c.note(w)
			}
			return fault.LoseReply(die)(req, next)
		case stale:
			c.tracker.Stall(writes[0].Kind.GroupKind())
		}
		return next.RoundTrip(req)
	})
}

// drain returns when no write is on its way.
func (c *connection) drain() {
	c.sending.Lock()
	defer c.sending.Unlock()
}

// strike returns how to break the request, if it is the one that the armed fault waits for.
func (in *injector) strike(req *http.Request, next http.RoundTripper) (how manner, writes []effect.Write) {
	var f *plannedFault
	in.with(func() { f = in.armed })
	resource, _ := effect.ResourceOf(req.URL.Path)
	if f == nil || req.Method != f.write.Method || resource.GroupResource() != f.write.Resource.GroupResource() {
		return "", nil
	}
	writes = in.judge.Preview(req, next)
	for _, w := range writes {
		in.with(func() {
			if in.armed != f || len(w.Paths) == 0 {
				return
			}
			if in.naming.nameAll(append(slices.Clip(in.writes), write{Write: w}))[len(in.writes)].name == f.write.name {
				how, in.armed, in.struck, in.mayExit = f.manner, nil, f.manner, true
				in.interrupt()
			}
		})
	}
	return how, writes
}
