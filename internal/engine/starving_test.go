package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// Three objects poll so often that they keep the one worker busy. Three others have a low priority.
func TestOneReconcileInTenGoesToTheOldestRequestOfLowPriority(t *testing.T) {
	for name, c := range map[string]struct {
		result reconcile.Result
		err    error
		rounds int
	}{
		"from the first list":  {rounds: 1},
		"after a retry":        {err: errors.New("failed"), rounds: 3},
		"after a requeue":      {result: reconcile.Result{RequeueAfter: latency}, rounds: 3},
		"not before it is due": {result: reconcile.Result{RequeueAfter: time.Hour}, rounds: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var p poker
			var busy atomic.Bool
			var mu sync.Mutex
			var order []string
			scene{
				chain: func(b *builder.Builder) *builder.Builder { return b.WatchesRawSource(&p) },
				reconcile: func(_ context.Context, _ *stage, w *testapi.Widget) (reconcile.Result, error) {
					if !busy.Load() {
						return done, nil
					}
					mu.Lock()
					order = append(order, w.Name)
					mu.Unlock()
					if time.Sleep(latency); strings.HasPrefix(w.Name, "low") {
						return c.result, c.err
					}
					return reconcile.Result{RequeueAfter: lag}, nil
				},
			}.play(t, func(st *stage) {
				for i := range 3 {
					st.create(fmt.Sprint("poll", i))
					st.create(fmt.Sprint("low", i))
				}
				time.Sleep(second)
				busy.Store(true)
				for i := range 3 {
					p.poke(fmt.Sprint("poll", i), 0)
					p.poke(fmt.Sprint("low", i), handler.LowPriority)
				}
				time.Sleep(95 * latency)
				busy.Store(false)
				time.Sleep(second)

				mu.Lock()
				defer mu.Unlock()
				var low []string
				for i, name := range order {
					if strings.HasPrefix(name, "low") {
						low = append(low, name)
						st.Expect(i).To(Equal(10*len(low)), "the first poll began before the others were added")
					}
				}
				st.Expect(low).To(Equal(slices.Repeat([]string{"low0", "low1", "low2"}, c.rounds)))
			})
		})
	}
}
