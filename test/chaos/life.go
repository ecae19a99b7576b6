package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
)

// fate is what happens to an operator after the cloud receives the order for the marked object.
type fate func(ctx context.Context, operator *process, marked *v1.Bucket) error

// live creates a share of the objects, starts the operator, applies the fate, and kills the operator.
//
// The fate waits for an order that the seed chooses, not for a fixed time, so creates are in flight even on a slow
// machine.
func (t *modeRun) live(ctx context.Context, meet fate) (err error) {
	first, end := t.fed, t.objects*(t.killed+1)/(t.kills+1)
	if err := t.changeSome(ctx, t.delete, end-first); err != nil {
		return err
	}
	if err := t.changeSome(ctx, t.replace, end-first); err != nil {
		return err
	}
	for ; t.fed < end; t.fed++ {
		if err := t.env.Client.Create(ctx, t.object(t.fed)); err != nil {
			return err
		}
	}
	operator, err := t.startOperator()
	if err != nil {
		return err
	}
	defer t.reconnect()
	defer func() { err = errors.Join(err, operator.kill()) }()

	marked := t.object(first + t.random.IntN(end-first))
	err = wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, patience, false, func(ctx context.Context) (bool, error) {
		ordered, err := t.cloud.Ordered(ctx, "owner", owner(marked))
		return ordered || operator.alive() != nil, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the operator to create the bucket of %s: %w", marked.Name, err)
	}
	return meet(ctx, operator, marked)
}

// harass is the fate that comes before a kill.
func (t *modeRun) harass(ctx context.Context, _ *process, marked *v1.Bucket) error {
	// Its order is in flight.
	if err := []change{t.delete, t.replace, spare, spare}[t.random.IntN(4)](ctx, marked); err != nil {
		return err
	}
	switch {
	case t.killed%20 == 19: // A restart resets the lag, so only a long-lived operator gives up on an attempt.
		sleep(ctx, visibilityLag+t.upTo(visibilityLag))
	case t.killed%3 == 1:
		t.cut(faults[t.cuts%len(faults)])
		sleep(ctx, t.upTo(500*time.Millisecond))
		if t.random.IntN(2) == 0 {
			t.reconnect()
		}
	}
	sleep(ctx, t.upTo(cloudLatency/2))
	return nil
}

// outlast is the last fate: a long loss of the API server connection, with no faults after it.
func (t *modeRun) outlast(ctx context.Context, operator *process, _ *v1.Bucket) error {
	t.cut(faults[t.random.IntN(len(faults))])
	if err := t.changeSome(ctx, t.delete, t.objects/(t.kills+1)); err != nil {
		return err
	}
	sleep(ctx, t.outage)
	t.reconnect()
	return t.settle(ctx, operator)
}

func (t *modeRun) object(n int) *v1.Bucket {
	return &v1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: fmt.Sprintf("bucket-%04d", n)}}
}

func (t *modeRun) upTo(d time.Duration) time.Duration {
	return time.Duration(t.random.Int64N(int64(d)))
}
