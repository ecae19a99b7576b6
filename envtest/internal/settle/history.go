package settle

import (
	"context"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// awaitEvents returns once the informer has received every event up to now.
func (i *informer) awaitEvents(ctx context.Context, now revision) error {
	if now == endOfTime {
		return i.tracker.await(ctx, func() string {
			if i.sawKindEmptied() {
				return ""
			}
			return fmt.Sprintf("the %s informer has yet to see its CRD's objects go", i.kind)
		})
	}
	history := map[revision]contents{}
	for {
		var news uint64
		var known revision
		var stopped bool
		i.tracker.update(func() {
			news, known, stopped = i.news, max(i.position, i.proven), i.stopped || i.isStalled()
			if i.kindIsGone() {
				clear(history)
			}
		})
		if stopped || known >= now {
			return nil
		}

		complete, err := i.unchangedBetween(ctx, known, now, news, history)
		if err != nil {
			return err
		}
		if complete {
			i.tracker.update(func() { i.proven = now })
			return nil
		}
		err = i.tracker.await(ctx, func() string {
			if i.news != news || i.stopped || i.isStalled() {
				return ""
			}
			return fmt.Sprintf("the %s informer has yet to receive an event up to revision %s", i.kind, now)
		})
		if err != nil {
			return err
		}
	}
}

// unchangedBetween reports whether the API server held just what the informer has, at every revision after known.
// The last alone would not show an object that came and went.
func (i *informer) unchangedBetween(
	ctx context.Context, known, now revision, news uint64, history map[revision]contents,
) (bool, error) {
	for at := now; at > known; at-- {
		if i.changedAnotherKind(at) {
			continue // the same as the revision before it
		}
		if i.willHearOf(at) {
			return false, nil
		}
		if history[at] == nil {
			listed, _, err := i.probe(ctx, metav1.ListOptions{
				ResourceVersion:      at.String(),
				ResourceVersionMatch: metav1.ResourceVersionMatchExact,
			})
			switch {
			case apierrors.IsNotFound(err):
				i.tracker.mu.Lock()
				emptied := i.sawKindEmptied()
				i.tracker.mu.Unlock()
				return emptied, nil
			case apierrors.IsResourceExpired(err):
				return true, nil // compacted: nothing is left to compare
			case err != nil:
				return false, err
			}
			history[at] = listed
		}
		i.tracker.mu.Lock()
		same := i.news == news && maps.Equal(history[at], i.received)
		i.tracker.mu.Unlock()
		if !same {
			return false, nil
		}
		delete(history, at)
	}
	return true, nil
}

// sawKindEmptied stands in for a list once a CRD is removed, which deletes its objects first.
func (i *informer) sawKindEmptied() bool {
	return len(i.received) == 0 || i.kindIsGone() || i.stopped
}

func (i *informer) changedAnotherKind(at revision) bool {
	i.tracker.mu.Lock()
	defer i.tracker.mu.Unlock()
	kind := i.tracker.changeAt[at].kind.Kind
	return kind != "" && i.kind != "" && kind != i.kind
}

// willHearOf reports whether the revision changed an object of which the informer holds an older version.
func (i *informer) willHearOf(at revision) bool {
	i.tracker.mu.Lock()
	defer i.tracker.mu.Unlock()
	changed := i.tracker.changeAt[at]
	held, holds := i.received[changed.name]
	return holds && held < at && changed.kind == i.gvk.GroupKind()
}

// probe lists what the informer would, without telling it.
func (i *informer) probe(ctx context.Context, page metav1.ListOptions) (contents, revision, error) {
	i.tracker.mu.Lock()
	opts := i.selectors
	i.tracker.mu.Unlock()
	opts.ResourceVersion, opts.ResourceVersionMatch = page.ResourceVersion, page.ResourceVersionMatch
	opts.Limit, opts.Continue = page.Limit, ""

	list, err := i.source.ListWithContext(ctx, opts)
	if err != nil {
		return nil, 0, &listError{kind: i.kind, cause: err}
	}
	listed := contents{}
	at, _, err := listed.addList(list)
	if err == nil && at == 0 {
		err = fmt.Errorf("cannot settle: a list of %s has no numeric resourceVersion; keep the kind out of the cache",
			i.kind)
	}
	return listed, at, err
}

// listError is a failure that another try may fix.
type listError struct {
	kind  string
	cause error
}

func (e *listError) Error() string { return fmt.Sprintf("cannot list %s (%v)", e.kind, e.cause) }
func (e *listError) Unwrap() error { return e.cause }
