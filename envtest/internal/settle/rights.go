package settle

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// rightsLag is how long the API server may take to notice a new role or binding.
const rightsLag = 500 * time.Millisecond

// refusedInformer returns an informer whose last list or watch was forbidden, or nil.
func (t *Tracker) refusedInformer() *informer {
	for _, i := range t.informers {
		if apierrors.IsForbidden(i.lastErr) && i.excusedAt != i.news {
			return i
		}
	}
	return nil
}

// checkRights fails if the informer still may not list or watch. It would then never sync.
func (i *informer) checkRights(ctx context.Context) error {
	var refusal error
	var news uint64
	_ = wait.PollUntilContextTimeout(ctx, rightsLag/10, rightsLag, true, func(context.Context) (bool, error) {
		var stopped bool
		i.tracker.update(func() { news, stopped = i.news, i.stopped })
		if refusal = i.tryListAndWatch(ctx); stopped || !apierrors.IsForbidden(refusal) {
			refusal = nil
		}
		return refusal == nil, nil
	})
	if refusal != nil {
		return fmt.Errorf("the cache needs the rights to list and watch %s: add them to the operator's role, "+
			"or read that kind without the cache: %w", i.kind, refusal)
	}
	i.tracker.update(func() { i.excusedAt = news })
	return nil
}

func (i *informer) tryListAndWatch(ctx context.Context) error {
	_, at, err := i.probe(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return errors.Unwrap(err)
	}
	w, err := i.source.WatchWithContext(ctx, metav1.ListOptions{ResourceVersion: at.String()})
	if err == nil {
		w.Stop()
	}
	return err
}
