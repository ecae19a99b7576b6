// Cloud serves the buckets example's cloud on loopback, and prints its URL.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "cloud:", err)
		os.Exit(1)
	}
}

func run() error {
	var faults cloud.Faults
	port := flag.Int("port", 8090, "the loopback port; 0 takes a free one")
	flag.DurationVar(&faults.Latency, "latency", 0, "the longest that a create takes")
	flag.DurationVar(&faults.Lag, "lag", 0, "how long a new bucket stays out of sight")
	flag.Float64Var(&faults.Loss, "loss", 0, "the share of creates that get no reply, from 0 to 1")
	flag.BoolVar(&faults.IgnoreKeys, "ignore-keys", false, "break the promise of idempotency keys")
	flag.Uint64Var(&faults.Seed, "seed", 1, "chooses the latencies and the losses")
	flag.Parse()
	if faults.Loss < 0 || faults.Loss > 1 {
		return errors.New("-loss must be from 0 to 1, such as 0.05")
	}

	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		return fmt.Errorf("%w (choose another -port)", err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return http.Serve(listener, cloud.NewServer(faults))
}
