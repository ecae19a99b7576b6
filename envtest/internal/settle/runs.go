package settle

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Run is one call of a reconciler.
type Run struct {
	Controller string
	Key        client.ObjectKey
	Result     reconcile.Result
	Err        error
	Writes     int
}

// Requeued reports whether the reconciler asked to run again, and returned no error.
func (r Run) Requeued() bool {
	//nolint:staticcheck // Requeue is deprecated, and still honoured upstream.
	return r.Err == nil && (r.Result.RequeueAfter > 0 || r.Result.Requeue)
}

// runKey finds a reconcile's *Run in its context. It names the tracker, since one reconcile may use the clients
// of two operators.
type runKey struct{ tracker *Tracker }

// Controllers returns the names of the tracked controllers, sorted.
func (t *Tracker) Controllers() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	names := make([]string, 0, len(t.queues))
	for _, q := range t.queues {
		if !q.standIn {
			names = append(names, q.controller)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// recorded wraps the reconciler that works this queue.
func (q *queue) recorded(inner reconcile.Reconciler) reconcile.Reconciler {
	t := q.tracker
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
		run := &Run{Controller: q.controller, Key: req.NamespacedName}
		t.update(func() {
			t.running[run] = q
			t.recording.begin(q, run)
		})
		defer func() {
			panicked := recover()
			if panicked != nil {
				err = fmt.Errorf("panic: %v", panicked)
			}
			t.update(func() {
				run.Result, run.Err = result, err
				delete(t.running, run)
				t.recording.end(run, panicked != nil)
				if _, fromQueue := q.running[req]; fromQueue {
					if q.running[req] = followUpOf(result, err); !q.standIn {
						q.last[req], t.lastEnded = *run, time.Now()
					}
				}
			})
			if panicked != nil {
				panic(panicked) // the controller's RecoverPanic decides
			}
		}()
		return inner.Reconcile(context.WithValue(ctx, runKey{t}, run), req)
	})
}

func followUpOf(result reconcile.Result, err error) *followUp {
	switch {
	case err == nil && result.RequeueAfter > 0:
		return &followUp{after: result.RequeueAfter}
	case err != nil || result.Requeue: //nolint:staticcheck // Deprecated, and still honoured upstream.
		return &followUp{retry: true}
	default:
		return nil
	}
}

// NoteStandInWrites wraps a transport whose writes are not the operator's.
func (t *Tracker) NoteStandInWrites(next http.RoundTripper) http.RoundTripper {
	return &writeCounter{tracker: t, next: next, standIn: true}
}

// writeCounter counts each write for the reconcile whose context it carries.
type writeCounter struct {
	tracker *Tracker
	standIn bool
	next    http.RoundTripper
}

func (w *writeCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	switch req.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		if w.standIn {
			return w.tracker.sendStandInWrite(req, w.next)
		}
		run, _ := req.Context().Value(runKey{w.tracker}).(*Run)
		if run != nil {
			w.tracker.update(func() { run.Writes++ })
		}
		return w.tracker.sendWrite(run, req, w.next)
	}
	return w.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go reach the connection beneath.
func (w *writeCounter) WrappedRoundTripper() http.RoundTripper { return w.next }
