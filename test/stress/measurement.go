package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// fanOuts is how often the shared Secret is edited. Once is too short to sample the bystander.
const fanOuts = 5

// measurement takes one operator through every phase. Each edit waits for the reconciles of the one before.
type measurement struct {
	result
	editor             client.Client
	widgets, bystander probe
	traffic            traffic
}

func measure(ctx context.Context, cfg *rest.Config, o operator, p plan) (result, error) {
	editor, err := client.New(cfg, client.Options{Scheme: testapi.Scheme()})
	if err != nil {
		return result{}, err
	}
	// What the editor's first requests set up is not the operator's heap.
	for _, warmUp := range []edit{editSecret(editor, bystanderSecret), editWidget(client.NewDryRunClient(editor), 0)} {
		if err := warmUp(ctx, rand.Text()); err != nil {
			return result{}, err
		}
	}
	t := &measurement{result: result{Operator: o, Plan: p}, editor: editor}
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(t.traffic.wrap)

	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		before := collected().HeapAlloc
		mgr, err := o.build(ctx, cfg, &t.widgets, &t.bystander)
		if err != nil {
			return err
		}
		if err := t.phases(ctx, func() { group.Go(func() error { return mgr.Start(ctx) }) }); err != nil {
			return err
		}
		t.Heap, t.Watches = collected().HeapAlloc-before, t.traffic.watches.Load()
		stop()
		return nil
	})
	defer stop()
	err = group.Wait()
	return t.result, err
}

func collected() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC() // A sync.Pool outlasts one.
	runtime.ReadMemStats(&stats)
	return stats
}

// phases counts without gaps, so that a late reconcile or request shows in the next phase.
func (t *measurement) phases(ctx context.Context, start func()) error {
	var reconciles, requests int64
	for _, step := range []struct {
		name string
		into *phase
		run  func(context.Context) ([]time.Duration, error)
	}{
		{"first settle", &t.Settle, func(ctx context.Context) ([]time.Duration, error) { return t.settle(ctx, start) }},
		{"Secret edits", &t.SecretEdits, t.editSecrets},
		{"the bystander alone", &t.BystanderAlone, t.editBystander},
		{"the shared Secret", &t.FanOut, t.fanOut},
		{"Widget edits", &t.WidgetEdits, t.editWidgets},
		{"idle", &t.Idle, t.idle},
	} {
		allocated := collected().TotalAlloc
		latencies, err := step.run(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		p := phase{Latency: spreadOf(latencies), Allocated: collected().TotalAlloc - allocated}
		p.Reconciles, p.Requests = t.widgets.reconciles.Load()-reconciles, t.traffic.others.Load()-requests
		reconciles, requests = reconciles+p.Reconciles, requests+p.Requests
		*step.into = p
	}
	return nil
}

func (t *measurement) settle(ctx context.Context, start func()) ([]time.Duration, error) {
	return t.widgets.time(ctx, 0, t.Plan.Widgets, "", func(context.Context, string) error {
		start()
		return nil
	})
}

// sample repeats a measurement for Widgets that are spread evenly over all.
func (t *measurement) sample(once func(widget int) ([]time.Duration, error)) (all []time.Duration, _ error) {
	for i := range t.Plan.Edits {
		latencies, err := once(i * t.Plan.Widgets / t.Plan.Edits)
		if err != nil {
			return nil, err
		}
		all = append(all, latencies...)
	}
	return all, nil
}

func (t *measurement) editSecrets(ctx context.Context) ([]time.Duration, error) {
	return t.sample(func(i int) ([]time.Duration, error) {
		return t.widgets.time(ctx, i-i%widgetsPerSecret, widgetsPerSecret, rand.Text(), editSecret(t.editor, secretOf(i)))
	})
}

func (t *measurement) editWidgets(ctx context.Context) ([]time.Duration, error) {
	return t.sample(func(i int) ([]time.Duration, error) {
		return t.widgets.time(ctx, i, 1, rand.Text(), editWidget(t.editor, i))
	})
}

func (t *measurement) editBystander(ctx context.Context) ([]time.Duration, error) {
	return t.sample(func(int) ([]time.Duration, error) { return t.wakeBystander(ctx) })
}

func (t *measurement) wakeBystander(ctx context.Context) ([]time.Duration, error) {
	return t.bystander.time(ctx, 0, 1, rand.Text(), editSecret(t.editor, bystanderSecret))
}

// fanOut returns, for each edit of the shared Secret, when its last referrer woke. Until then it times the bystander.
func (t *measurement) fanOut(ctx context.Context) (lasts []time.Duration, _ error) {
	var meanwhile []time.Duration
	for range fanOuts {
		group, ctx := errgroup.WithContext(ctx)
		busy, finish := context.WithCancel(ctx)
		pester := func() error {
			for {
				latencies, err := t.wakeBystander(ctx)
				if meanwhile = append(meanwhile, latencies...); err != nil || busy.Err() != nil {
					return err
				}
			}
		}
		group.Go(func() error {
			defer finish()
			latencies, err := t.widgets.time(ctx, 0, t.Plan.Widgets, rand.Text(), func(ctx context.Context, mark string) error {
				defer group.Go(pester)
				return editSecret(t.editor, sharedSecret)(ctx, mark)
			})
			lasts = append(lasts, spreadOf(latencies).Max)
			return err
		})
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	t.BystanderMeanwhile = spreadOf(meanwhile)
	return lasts, nil
}

func (t *measurement) idle(ctx context.Context) ([]time.Duration, error) {
	select {
	case <-time.After(t.Plan.Idle):
	case <-ctx.Done():
	}
	return nil, ctx.Err()
}
