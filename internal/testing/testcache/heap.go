package testcache

import "runtime"

// Heap returns the bytes that are in use after a collection.
func Heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first leaves what pools and finalizers held.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
