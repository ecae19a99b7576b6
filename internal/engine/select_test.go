package engine_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/reads"
)

// probedPod has a condition whose lastProbeTime, which is noise, moves with its version.
func probedPod(version int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "p", ResourceVersion: fmt.Sprint(version)},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, LastProbeTime: metav1.Unix(int64(version), 0)},
		}},
	}
}

// neverPolling tracks reads, and leaves a waiting request to its events.
func neverPolling(t *testing.T, p *poker) chain {
	var overrides pacing.Overrides
	NewWithT(t).Expect(overrides.Set("*.pollInterval=never,*.burst=never")).To(Succeed())
	return func(b *builder.Builder) *builder.Builder {
		return b.WatchesReads().WatchesRawSource(p).WithOverrides(&overrides)
	}
}

func TestASelectOfNoiseWakesWhateverElseWasRead(t *testing.T) {
	for name, getFirst := range map[string]bool{"alone": false, "after a Get of the object": true} {
		t.Run(name, func(t *testing.T) {
			var p poker
			var reader client.Reader
			var seen atomic.Int64
			key := client.ObjectKeyFromObject(probedPod(0))
			inBubble(t, neverPolling(t, &p), func(ctx context.Context, _ int, _ func()) (reconcile.Result, error) {
				if getFirst {
					_ = reader.Get(ctx, key, &corev1.Pod{})
				}
				probed, _ := reads.Select(ctx, reader, key, &corev1.Pod{}, func(pod *corev1.Pod) int64 {
					return pod.Status.Conditions[0].LastProbeTime.Unix()
				})
				seen.Store(probed)
				return done, nil
			}, func(b *bubble) {
				reader = b.GetClient()
				_, err := b.GetCache().GetInformer(context.Background(), &corev1.Pod{})
				b.Expect(err).NotTo(HaveOccurred())
				b.Send(watch.Added, probedPod(2))
				synctest.Wait()
				p.poke("a", 0)
				time.Sleep(second)
				b.Expect(seen.Load()).To(BeEquivalentTo(2))
				b.Send(watch.Modified, probedPod(3))
				time.Sleep(time.Hour)
				b.Expect(seen.Load()).To(BeEquivalentTo(3), "the selected value has changed")
			})
		})
	}
}

func TestASelectOfNoiseOutlastsWidening(t *testing.T) {
	var p poker
	var reader client.Reader
	inBubble(t, neverPolling(t, &p), func(ctx context.Context, n int, _ func()) (reconcile.Result, error) {
		if n == 0 {
			_, _ = reads.Select(ctx, reader, client.ObjectKeyFromObject(probedPod(0)), &corev1.Pod{},
				func(pod *corev1.Pod) int64 { return pod.Status.Conditions[0].LastProbeTime.Unix() })
		}
		_ = reader.Get(ctx, client.ObjectKey{Namespace: "shop", Name: fmt.Sprint("s", n)}, &corev1.Secret{})
		return done, pacing.Waiting("not yet")
	}, func(b *bubble) {
		reader = b.GetClient()
		_, err := b.GetCache().GetInformer(context.Background(), &corev1.Pod{})
		b.Expect(err).NotTo(HaveOccurred())
		b.Send(watch.Added, probedPod(2))
		synctest.Wait()
		for range 300 {
			p.poke("a", 0)
			time.Sleep(second)
		}
		b.Expect(b.count("a")).To(Equal(300))
		b.Send(watch.Modified, probedPod(3))
		time.Sleep(time.Minute)
		b.Expect(b.count("a")).To(Equal(301), "a bound must wake the request more often, and not less")
	})
}
