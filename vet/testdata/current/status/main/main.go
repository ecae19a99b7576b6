package main

import "example.com/current/status/setup"

func main() {
	_ = (&setup.Waiter{}).SetUp(nil)
	_ = setup.Any(nil, &setup.Waiter{}) // want `in setup/setup.go:\d+, the watch on Deployment misses changes of the status`
}
