package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
)

const (
	page = "<h1>Open</h1>"
	pods = 2
	// tick is how often Kubernetes' autoscaler writes its metrics.
	tick = 15 * time.Second
)

// life simulates the rest of the cluster for one Site: the Deployment controller, the scheduler, the kubelet, the
// autoscaler and a person. A bare API server runs none of them.
type life struct {
	workload
	client.Client
	key    client.ObjectKey
	number int
	began  time.Time

	started, rolledOut bool
	ready              int
}

func (l *life) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: l.key.Namespace, Name: name}
}

func (l *life) pod(i int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: l.meta(fmt.Sprint(l.key.Name, "-", i))}
}

// sleepUntil sleeps until a time on the workload's clock. The Sites are spread over one tick.
func (l *life) sleepUntil(ctx context.Context, at time.Duration) error {
	at += tick * time.Duration(l.number) / time.Duration(l.sites)
	select {
	case <-time.After(time.Until(l.began.Add(l.scaled(at)))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *life) play(ctx context.Context) error {
	created := &v1.Site{ObjectMeta: l.meta(l.key.Name), Spec: v1.SiteSpec{Image: "nginx:1.29", Page: page}}
	if err := cmp.Or(l.sleepUntil(ctx, 0), l.Create(ctx, created)); err != nil {
		return err
	}
	end := time.Minute + l.steady
	ticks := int(end / tick)
	for n := 1; n <= ticks; n++ {
		if err := cmp.Or(l.sleepUntil(ctx, time.Duration(n)*tick), l.act(ctx, n, ticks)); err != nil {
			return err
		}
	}
	// Every setup gets the time that Adaptive may take, plus one tick.
	return l.sleepUntil(ctx, end+maxDelay+tick)
}

func (l *life) act(ctx context.Context, n, last int) error {
	if !l.rolledOut {
		return l.rollOut(ctx)
	}
	err := l.reportMetrics(ctx, n)
	// Each Site has a Pod that fails its readiness probe for one tick, and each at another time.
	switch flap := 5 + l.number%max(last-6, 1); {
	case n == flap:
		err = cmp.Or(err, l.setReady(ctx, 1, false))
	case l.ready < pods:
		err = cmp.Or(err, l.setReady(ctx, 1, true))
	}
	if n == last && l.number%4 == 0 { // Someone edits a page by hand.
		page := &corev1.ConfigMap{ObjectMeta: l.meta(l.key.Name)}
		err = cmp.Or(err, l.Patch(ctx, page, merge(`{"data":{"index.html":""}}`)))
	}
	return err
}

func (l *life) endedRight(ctx context.Context) (bool, error) {
	got, served := &v1.Site{}, &corev1.ConfigMap{}
	if err := cmp.Or(l.Get(ctx, l.key, got), client.IgnoreNotFound(l.Get(ctx, l.key, served))); err != nil {
		return false, err
	}
	return got.Status.Phase == v1.Serving && int(got.Status.ReadyPods) == l.ready && served.Data["index.html"] == page, nil
}
