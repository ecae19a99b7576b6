package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"

	"k8s.io/client-go/rest"
)

// childVariable, when set, makes this program run the one measurement that its standard input orders.
const childVariable = "QUIETWATCH_STRESS_CHILD"

type order struct {
	Operator operator
	Plan     plan
	Host     string
	TLS      rest.TLSClientConfig
}

// measureApart runs a measurement in a new process, so that no operator inherits another's heap or warm caches.
func measureApart(ctx context.Context, cfg *rest.Config, o operator, p plan) (r result, _ error) {
	self, err := os.Executable()
	if err != nil {
		return r, err
	}
	input, err := json.Marshal(order{o, p, cfg.Host, cfg.TLSClientConfig})
	if err != nil {
		return r, err
	}
	child := exec.CommandContext(ctx, self)
	child.Env, child.Stdin, child.Stderr = append(os.Environ(), childVariable+"=1"), bytes.NewReader(input), os.Stderr
	output, err := child.Output()
	if err != nil {
		return r, fmt.Errorf("%s with %d Widgets: %w", o, p.Widgets, err)
	}
	err = json.Unmarshal(output, &r)
	return r, err
}

func serveMeasurement(ctx context.Context) error {
	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return fmt.Errorf("%s is set, and standard input orders no measurement: %w", childVariable, err)
	}
	r, err := measure(ctx, &rest.Config{Host: o.Host, TLSClientConfig: o.TLS, QPS: -1}, o.Operator, o.Plan)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}
