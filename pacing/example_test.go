package pacing_test

import (
	"errors"
	"flag"
	"fmt"

	"github.com/quietwatch/quietwatch/pacing"
)

func ExampleWaiting() {
	err := fmt.Errorf("rolling out: %w", pacing.Waiting("deployment %s is not available", "web"))
	fmt.Println(pacing.IsWaiting(err))
	fmt.Println(pacing.IsWaiting(errors.Join(err, errors.New("the quota is used up"))))
	// Output:
	// true
	// false
}

func ExampleOverrides() {
	var overrides pacing.Overrides // Give it to the WithOverrides of each controller.
	flags := flag.NewFlagSet("operator", flag.ExitOnError)
	flags.Var(&overrides, "controller-option", "controller.setting=value; may be repeated")
	_ = flags.Parse([]string{"--controller-option=*.driftInterval=6h, ec2.instance.driftInterval=30m"})

	fmt.Println(&overrides)
	fmt.Println(overrides.Set("ec2.instance.debounce=5"))
	// Output:
	// *.driftInterval=6h,ec2.instance.driftInterval=30m
	// override "ec2.instance.debounce=5": a duration needs a unit, as in 30s or 5m (write never to turn it off)
}
