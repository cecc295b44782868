package cli

import (
	"os"
	"runtime"
)

// ballast is counted as live heap, but never touched, so it takes no memory itself.
const ballast = 32 << 20

// roomyHeap lets garbage grow by a fixed amount more between collections, until
// release is called. A run keeps little and allocates much, so the collector
// would otherwise run hundreds of times a second. A higher GOGC would do the
// same, but multiply the memory of a job with large records.
func roomyHeap() (release func()) {
	var room []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		room = make([]byte, ballast)
	}
	return func() { runtime.KeepAlive(room) }
}
