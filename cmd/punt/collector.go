package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// tuneCollector lets a small heap triple between collections, and holds a large one near the cache's size. Without cgo,
// Pebble's blocks are on the heap, where the default would double them. GOGC and GOMEMLIMIT still have the last word.
func tuneCollector(cacheBytes int64) (stop func()) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	done := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for limit := int64(0); ; {
			metrics.Read(live)
			// Setting it stops the world.
			if next := memoryLimit(cacheBytes, int64(live[0].Value.Uint64())); next != limit {
				limit = next
				debug.SetMemoryLimit(limit)
			}
			select {
			case <-done:
				return
			case <-time.After(time.Second):
			}
		}
	})
	return func() { close(done); following.Wait() }
}

// memoryLimit stays above what is in use, such as by many groups or large requests. Under a limit that it cannot meet,
// the collector would never rest.
func memoryLimit(cacheBytes, liveBytes int64) int64 {
	inUse := max(cacheBytes+64<<20, liveBytes)
	return inUse + inUse/4 + 64<<20
}
