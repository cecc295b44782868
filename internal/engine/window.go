package engine

import (
	"context"
	"sync"
)

// window bounds the chunks that are open, in count and in bytes. One goroutine enters it.
type window struct {
	mu                   sync.Mutex
	chunks, bytes        int
	mostChunks, maxBytes int
	// spare is room for more chunks, while a sink can take several at once.
	spare int
	freed chan struct{}
}

func newWindow(chunks, bytes int) *window {
	return &window{mostChunks: chunks, maxBytes: bytes, freed: make(chan struct{}, 1)}
}

// wait returns when there is room for a chunk.
func (w *window) wait(ctx context.Context) error {
	return w.until(ctx, func() bool { return w.chunks < w.mostChunks+w.spare && w.bytes < w.maxBytes })
}

// drain returns when no chunk is open.
func (w *window) drain(ctx context.Context) error {
	return w.until(ctx, func() bool { return w.chunks == 0 })
}

func (w *window) until(ctx context.Context, holds func() bool) error {
	for ctx.Err() == nil {
		w.mu.Lock()
		held := holds()
		w.mu.Unlock()
		if held {
			return nil
		}
		select {
		case <-w.freed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (w *window) enter(c *chunk) {
	w.change(func() { w.chunks, w.bytes = w.chunks+1, w.bytes+c.weight })
}
func (w *window) leave(c *chunk) {
	w.change(func() { w.chunks, w.bytes = w.chunks-1, w.bytes-c.weight })
}
func (w *window) widen(by int) { w.change(func() { w.spare = by }) }

func (w *window) change(do func()) {
	w.mu.Lock()
	do()
	w.mu.Unlock()
	nudge(w.freed)
}

// nudge wakes whoever waits on a channel of capacity 1, now or next.
func nudge(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
