package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
	"github.com/quietwatch/quietwatch/internal/testing/testproxy"
)

const (
	cloudLatency = 150 * time.Millisecond
	cloudLag     = 300 * time.Millisecond
	// visibilityLag is many times the sum of those two, to allow for a busy machine.
	visibilityLag = 3 * time.Second
	// patience is longer than an informer's longest backoff before it lists again.
	patience = 75 * time.Second
)

// modeRun is the run of one mode.
type modeRun struct {
	plan
	mode
	env *envtest.Environment
	dir string

	namespace string
	random    *rand.Rand
	log       *os.File
	line      *testproxy.Proxy
	cloud     cloud.Client

	fed, killed, cuts int
	replaced          sets.Set[string]
}

func (t *modeRun) run(ctx context.Context) (_ tally, err error) {
	t.random, t.replaced = rand.New(rand.NewPCG(t.seed, 1)), sets.New[string]()
	if t.namespace, err = t.env.NewNamespace(ctx); err != nil {
		return tally{}, err
	}
	if t.log, err = os.Create(t.file(".log")); err != nil {
		return tally{}, err
	}
	defer func() { err = errors.Join(err, t.log.Close()) }()
	if t.line, err = testproxy.Start(t.env.Config); err != nil {
		return tally{}, err
	}
	defer t.line.Close()
	if err := writeKubeconfig(t.line, t.file(".kubeconfig")); err != nil {
		return tally{}, err
	}
	server, err := t.startCloud()
	if err != nil {
		return tally{}, err
	}
	defer func() { err = errors.Join(err, server.kill()) }()

	for range t.kills {
		if err := t.live(ctx, t.harass); err != nil {
			return tally{}, err
		}
		t.killed++
		fmt.Fprint(os.Stderr, ".")
	}
	if err := t.live(ctx, t.outlast); err != nil {
		return tally{}, err
	}
	sleep(ctx, cloudLatency) // for an order that is still on its way
	return t.count(ctx)
}

func (t *modeRun) file(extension string) string { return filepath.Join(t.dir, t.name+extension) }

func (t *modeRun) startCloud() (*process, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	server, err := start(input, t.log, filepath.Join(t.dir, "cloud"), "-port=0", "-loss=0.04",
		fmt.Sprint("-latency=", cloudLatency), fmt.Sprint("-lag=", cloudLag),
		fmt.Sprint("-seed=", t.seed), fmt.Sprint("-ignore-keys=", t.broken))
	if _ = input.Close(); err != nil {
		return nil, err
	}
	url, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reading the cloud's URL: %w", err), server.kill())
	}
	t.cloud = cloud.Client{URL: strings.TrimSpace(url), Timeout: patience}
	return server, nil
}

func (t *modeRun) startOperator() (*process, error) {
	return start(t.log, t.log, filepath.Join(t.dir, "buckets"), "-kubeconfig="+t.file(".kubeconfig"),
		"-namespace="+t.namespace, "-cloud="+t.cloud.URL, "-mode="+t.flag, fmt.Sprint("-visibility-lag=", visibilityLag))
}

// settle waits until every object is at rest, or their number has not fallen for a long time.
func (t *modeRun) settle(ctx context.Context, operator *process) error {
	fewest, progress := t.objects+1, time.Now()
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		counted, err := t.count(ctx)
		if counted.stuck < fewest {
			fewest, progress = counted.stuck, time.Now()
		}
		return counted.stuck == 0 || time.Since(progress) > patience, errors.Join(err, operator.alive())
	})
}

func (t *modeRun) count(ctx context.Context) (tally, error) {
	var list v1.BucketList
	if err := t.env.Client.List(ctx, &list, client.InNamespace(t.namespace)); err != nil {
		return tally{}, err
	}
	ledger, err := t.cloud.Ledger(ctx)
	counted := count(list.Items, ledger)
	counted.mode, counted.objects, counted.kills, counted.cuts = t.mode, t.fed, t.killed, t.cuts
	counted.deleted, counted.replaced = t.fed-len(list.Items), t.replaced.Len()
	return counted, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
