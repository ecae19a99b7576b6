package pace

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/controller"
)

// FuzzOverrides holds that a refused value leaves nothing, and that an accepted one reads back as it prints and
// gives a pace that makes sense.
func FuzzOverrides(f *testing.F) {
	for _, seed := range []string{
		"a.driftInterval=30m", " * . BURST = never ,", "a.b.jitter=0.5\na*.min-backoff=1h", "a.pollInterval=1ns",
		"a.minInterval=2562047h,a.burst=100000", "", ",", "=", ".=", "a.jitter=nan", "(.burst=1", "\xff.burst=1",
		"a.minBackoff=2s,a.maxBackoff=1s", "a.minPollInterval=never,*.pollInterval=1s",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		var o, again Overrides
		if o.Set(value) != nil {
			if o.String() != "" {
				t.Fatalf("%q was refused, and left %q", value, &o)
			}
			return
		}
		if err := again.Set(o.String()); err != nil || again.String() != o.String() {
			t.Fatalf("%q prints as %q, which reads as %q, %v", value, &o, &again, err)
		}
		r, err := Resolve("a", Policy{}, &o, controller.Options{})
		if err != nil {
			return
		}
		p := New(r)
		delay, _ := p.Delay(runOnce(p, "a", nil))
		if r.MinBackoff <= 0 || r.MinBackoff > r.MaxBackoff || r.Jitter >= 1 || delay < 0 {
			t.Fatalf("%q gives %+v and a delay of %s", value, r.Policy, delay)
		}
	})
}
