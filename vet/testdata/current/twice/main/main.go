package main

import "example.com/current/twice"

func main() {
	twice.First(nil)
	twice.Second(nil)
}
