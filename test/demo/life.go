package main

import (
	"cmp"
	"context"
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

// life plays what the stand-ins do not, for one Site: the autoscaler, a readiness probe and a person.
type life struct {
	workload
	client.Client
	key    client.ObjectKey
	number int
	began  time.Time
	ready  int // how many Pods should be ready
}

func (l *life) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: l.key.Namespace, Name: name}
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
	if l.ready == 0 {
		return l.scaleUp(ctx)
	}
	err := l.reportMetrics(ctx, n)
	// Each Site has a Pod that fails its readiness probe for one tick, and each at another time.
	switch flap := 5 + l.number%max(last-6, 1); {
	case n == flap:
		err = cmp.Or(err, l.probe(ctx, corev1.ConditionFalse))
	case l.ready < pods:
		err = cmp.Or(err, l.probe(ctx, corev1.ConditionTrue))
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
