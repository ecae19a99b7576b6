package pacing_test

import (
	"errors"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

func instances(t *testing.T) *builder.Builder {
	return builder.ControllerManagedBy(testcache.New(t, manager.Options{})).Named("ec2.instance").For(&corev1.Secret{})
}

func TestOverridesFromFlagsShowInDescribe(t *testing.T) {
	args := []string{
		"--o= ec2.instance . DRIFTinterval = 30M , *.burst=Never,", "--o=ec2.*.jitter=0", "--o=*.debounce=1s",
	}
	for name, parse := range map[string]func(*pacing.Overrides) error{
		"flag": func(o *pacing.Overrides) error {
			flags := flag.NewFlagSet("", flag.ContinueOnError)
			flags.Var(o, "o", "")
			return flags.Parse(args)
		},
		"pflag": func(o *pacing.Overrides) error {
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			flags.Var(o, "o", "")
			return flags.Parse(args)
		},
	} {
		var overrides pacing.Overrides
		err := errors.Join(overrides.Set(""), overrides.Set("*.debounce=1h\r\n*.burst=5\n"), parse(&overrides))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := instances(t).WithOverrides(&overrides).WithPacing(pacing.Policy{PollInterval: time.Minute}).
			WithOptions(controller.Options{MaxConcurrentReconciles: 4}).Describe()
		if want := `
  pacing maxConcurrentReconciles: 4 (WithOptions)
  pacing minPollInterval: 1s (default)
  pacing pollInterval: 1m0s (WithPacing)
  pacing driftInterval: 30m0s (override "ec2.instance . DRIFTinterval = 30M")
  pacing minBackoff: 5ms (default)
  pacing maxBackoff: 16m40s (default)
  pacing debounce: 1s (override "*.debounce=1s")
  pacing jitter: never (override "ec2.*.jitter=0")
  pacing burst: never (override "*.burst=Never")
  pacing minInterval: 1s (default)
  pacing allowAnnotations: false (default)`; !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestOverridesThatAreRefused(t *testing.T) {
	for entry, cause := range map[string]string{
		"a.driftIntervall=1m":                    `did you mean "driftInterval"?`,
		"a.driftInterval=30":                     "needs a unit",
		"a.driftInterval=1d":                     "not a duration",
		"a.driftInterval=-1m":                    "write never",
		"a.burst=-1":                             "above zero",
		"a.maxConcurrentReconciles=never":        "not a whole number",
		"a.jitter=1":                             "below 1",
		"a.jitter=NaN":                           "below 1",
		"a.allowAnnotations=perhaps":             "neither true nor false",
		"driftInterval=1m":                       "with * for every controller",
		"a.burst=1;b.burst=2":                    "separate entries with commas",
		"a.debounce=off":                         "write never",
		"a.burst":                                "controller.setting=value",
		"a.minBackoff=1m,a.maxBackoff=1s":        "is above",
		"a.pollInterval=1s,a.minPollInterval=2s": "is above",
	} {
		var overrides pacing.Overrides
		first, _, _ := strings.Cut(entry, ",")
		err := overrides.Set("b.burst=1," + entry)
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), first) {
			t.Errorf("%s: got %v, want the entry and %q", entry, err, cause)
		}
		if overrides.String() != "" {
			t.Errorf("%s: kept %s", entry, &overrides)
		}
	}
	if err := new(pacing.Overrides).Set(strings.Repeat("a", 1<<20)); err == nil || len(err.Error()) > 100 {
		t.Errorf("a long value gave %.200v", err)
	}
}

func TestBuildRefusesWhatContradictsItself(t *testing.T) {
	limiter := controller.Options{RateLimiter: workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]()}
	for cause, b := range map[string]*builder.Builder{
		"asks for 2 workers and WithPacing for 3": instances(t).WithPacing(pacing.Policy{MaxConcurrentReconciles: 3}).
			WithOptions(controller.Options{MaxConcurrentReconciles: 2}),
		"RateLimiter and WithPacing sets maxBackoff": exactly(pacing.Policy{MaxBackoff: second})(instances(t)).
			WithOptions(limiter),
		`RateLimiter and override "ec2.instance.minBackoff=1s"`: exactly(pacing.Policy{}, "ec2.instance.minBackoff=1s")(
			instances(t)).WithOptions(limiter),
		`from override "*.pollInterval=1s"`: exactly(pacing.Policy{MinPollInterval: time.Minute}, "*.pollInterval=1s")(
			instances(t)),
		"debounce is negative":         instances(t).WithPacing(pacing.Policy{Debounce: -1}),
		"jitter: it is not a fraction": instances(t).WithPacing(pacing.Policy{Jitter: 1}),
		"called twice":                 instances(t).WithPacing(pacing.Policy{}).WithPacing(pacing.Policy{}),
		"with nil":                     instances(t).WithOverrides(nil),
	} {
		if err := b.Complete(testrig.Idle); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestSetComesBeforeBuild(t *testing.T) {
	var overrides pacing.Overrides
	if err := instances(t).WithOverrides(&overrides).Complete(testrig.Idle); err != nil {
		t.Fatal(err)
	}
	if err := overrides.Set("*.burst=1"); err == nil {
		t.Error("an entry that can have no effect was accepted")
	}
}
