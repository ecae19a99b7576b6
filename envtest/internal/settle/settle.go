package settle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	listRetryPause = 100 * time.Millisecond
	reasonsShown   = 5
)

// Settle returns once every handler has returned from every event up to the API server's current revision, and
// no work is left. If ctx ends first, the error names what was busy.
func (t *Tracker) Settle(ctx context.Context) error {
	lastReason := "the API server has not answered a list"
	for {
		settled, err := t.attempt(ctx, &lastReason)
		var failed *listError
		if errors.As(err, &failed) {
			if ctx.Err() == nil {
				lastReason = failed.Error()
			}
			select {
			case <-time.After(listRetryPause):
			case <-ctx.Done():
				return &busyError{reason: lastReason, cause: ctx.Err()}
			}
		} else if settled || err != nil {
			return err
		}
	}
}

// attempt tries the proof once. It does not hold if anything happened meanwhile.
func (t *Tracker) attempt(ctx context.Context, lastReason *string) (settled bool, err error) {
	var epoch uint64
	var informers []*informer
	var noted revision
	var refused *informer
	err = t.await(ctx, func() string {
		epoch, informers, noted = t.epoch, slices.Clone(t.informers), t.lastWrite
		if refused = t.refusedInformer(); refused != nil {
			return ""
		}
		reason := t.busyReason()
		if reason != "" {
			*lastReason = reason
		}
		return reason
	})
	if err != nil {
		return false, err
	}
	if refused != nil {
		return false, refused.checkRights(ctx)
	}

	// The writes that are known cost no request to wait for, and they often lead to more work.
	if err := t.deliver(ctx, informers, noted); err != nil || !t.stillAt(epoch) {
		return false, err
	}
	now, err := currentRevision(ctx, informers)
	if err == nil {
		err = t.deliver(ctx, informers, now)
	}
	if err != nil {
		return false, err
	}

	t.update(func() {
		maps.DeleteFunc(t.changeAt, func(at revision, _ change) bool { return at <= now })
		if settled = t.epoch == epoch; settled {
			if t.lastWrite, t.unnumbered = 0, false; t.recording != nil {
				t.recording.stored = false
			}
		}
	})
	return settled, nil
}

func (t *Tracker) stillAt(epoch uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.epoch == epoch
}

// deliver returns once every handler has returned from every event up to now.
func (t *Tracker) deliver(ctx context.Context, informers []*informer, now revision) error {
	for _, i := range informers {
		if err := i.awaitEvents(ctx, now); err != nil {
			return err
		}
		if err := t.await(ctx, func() string { return i.slowHandler(now) }); err != nil {
			return err
		}
	}
	return nil
}

// busyReason lists the work that is known without asking the API server.
func (t *Tracker) busyReason() string {
	var reasons []string
	for _, i := range t.informers {
		reasons = append(reasons, i.busyReason())
	}
	for _, reason := range t.work {
		if t.stalled.Empty() { // Otherwise a request may be waiting for the event of its own write.
			reasons = append(reasons, "waiting for: "+*reason)
		}
	}
	for _, q := range t.queues {
		reasons = append(reasons, q.busyReason())
	}
	reasons = without(reasons, "")
	if more := len(reasons) - reasonsShown; more > 0 {
		reasons = append(reasons[:reasonsShown], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(reasons, "; ")
}

// currentRevision asks through an informer, so that it needs no permission that the operator lacks. If every
// cached kind is gone, there is nobody to ask.
func currentRevision(ctx context.Context, informers []*informer) (revision, error) {
	for _, i := range informers {
		_, now, err := i.probe(ctx, metav1.ListOptions{Limit: 1})
		if !apierrors.IsNotFound(err) {
			return now, err
		}
	}
	return endOfTime, nil
}
