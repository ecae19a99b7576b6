package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quietwatch/quietwatch/internal/diagnosis"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/noop"
)

// skipped has the writes that one reconcile has skipped, so that no change in the cluster rests on one of them.
type skipped struct {
	sending sync.Mutex // held while they are sent after all, so that no other write overtakes them

	mu      sync.Mutex
	held    []heldWrite
	calls   []noop.Call // all of the reconcile that were skipped or changed nothing
	failure error       // of a write that was sent after all
	resent  objectID    // of the last such write
	closed  bool        // the reconcile has ended

	wrong atomic.Bool // the real answer to a write was not the one that its caller was given
}

type heldWrite struct {
	id      objectID
	verb    string
	call    noop.Call
	expires time.Time // its proof does
	refusal error
	send    func(context.Context) error

	state     string // on which its proof rests
	confirmed bool   // a later update has shown that the object was in that state
}

func (h heldWrite) shares(sent *intercept.Write) bool {
	key := h.id.watch.keyOf(sent.Key)
	return h.id.watch.Kind.GroupKind() == sent.Kind.GroupKind() && key.Name == h.id.key.Name &&
		(key.Namespace == h.id.key.Namespace || key.Namespace == "")
}

func (h heldWrite) lockedBy(sent *intercept.Write) bool {
	return h.shares(sent) && sent.Verb == intercept.Update && sent.Version == h.state
}

// confirm is called after a write has succeeded.
func (s *skipped) confirm(sent *intercept.Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, h := range s.held {
		s.held[i].confirmed = h.confirmed || h.lockedBy(sent)
	}
}

// failed returns the error for the writes that follow this one.
func (h heldWrite) failed(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		err = errors.New(err.Error()) // Their callers would take that as a fact about their own objects, and ignore it.
	}
	return fmt.Errorf("the write was not sent, because an earlier write to %s %s was skipped, and failed when it was "+
		"sent later: %w", h.id.watch.Kind.Kind, h.id.key, err)
}

func (s *skipped) noteCall(call noop.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.calls = append(s.calls, call)
	}
}

// take removes and returns the first held write that is wanted. It returns false if there is none, or one has failed.
func (s *skipped) take(wanted func(heldWrite) bool) (h heldWrite, found bool, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.IndexFunc(s.held, wanted); at >= 0 && s.failure == nil {
		h = s.held[at]
		s.held = slices.Delete(s.held, at, at+1)
		return h, true, nil
	}
	return h, false, s.failure
}

// Preceding implements intercept.Follower. It sends the writes that the reconcile has skipped so far.
func (r *run) Preceding(ctx context.Context, sent *intercept.Write) error {
	c, s := r.controller, &r.skipped
	if !c.skipsNoOps || sent.Resent || !storesState(sent) {
		return nil
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	idle := sync.OnceValue(func() bool { return c.habits.WasIdle(sent) })
	ownStatus := sent.Subresource == "status" && r.isOwnObject(sent)
	wanted := func(h heldWrite) bool {
		// A write must not be sent after a later one to its object. If that one has a lock, it need not be sent at all.
		return !h.confirmed &&
			(h.shares(sent) && !h.lockedBy(sent) || !idle() && (!ownStatus || !c.habits.IsRoutine(r.request, h.call)))
	}
	for {
		h, found, failure := s.take(wanted)
		if !found {
			return failure
		}
		err := h.send(ctx)
		s.mu.Lock()
		refusedAgain := h.refusal != nil && apierrors.ReasonForError(err) == apierrors.ReasonForError(h.refusal)
		if err != nil && !refusedAgain && !s.closed {
			s.failure = h.failed(err)
		}
		s.resent = h.id
		s.mu.Unlock()
	}
}

// endSkipping is called when the reconcile has ended. Retried is true if an error requeues the request anyway.
func (r *run) endSkipping(failed, retried bool) {
	c, s := r.controller, &r.skipped
	s.mu.Lock()
	held, calls, resent := s.held, s.calls, s.resent
	s.held, s.calls, s.failure, s.closed = nil, nil, nil, true
	s.mu.Unlock()
	for _, h := range held {
		c.journal.Wrote(h.id.watch.Kind.GroupKind(), h.verb, journal.Skipped)
		c.detector.Skipped(&r.diagnosing, diagnosis.Object{Kind: h.id.watch.Kind.GroupKind(), Key: h.id.key})
		c.habits.Used(r.request, h.expires, h.id)
	}
	if len(calls) > 0 && !failed && !r.worked.Load() && !r.conflicted.Load() {
		c.habits.SetRoutine(r.request, calls)
	}
	if s.wrong.Load() && resent.watch != nil && !retried {
		c.wake(resent, r.request)
	}
}
