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
	err = t.await(ctx, func() string {
		epoch, informers = t.epoch, slices.Clone(t.informers)
		reason := t.busyReason()
		if reason != "" {
			*lastReason = reason
		}
		return reason
	})
	if err != nil {
		return false, err
	}

	now, err := currentRevision(ctx, informers)
	if err != nil {
		return false, err
	}
	for _, i := range informers {
		if err := i.awaitEvents(ctx, now); err != nil {
			return false, err
		}
		if err := t.await(ctx, func() string { return i.slowHandler(now) }); err != nil {
			return false, err
		}
	}

	t.update(func() {
		settled = t.epoch == epoch
		maps.DeleteFunc(t.kindAt, func(at revision, _ string) bool { return at <= now })
	})
	return settled, nil
}

// busyReason lists the work that is known without asking the API server.
func (t *Tracker) busyReason() string {
	var reasons []string
	for _, i := range t.informers {
		reasons = append(reasons, i.busyReason())
	}
	for _, reason := range t.work {
		reasons = append(reasons, "waiting for: "+*reason)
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
