package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
)

// worker decodes chunks and runs their nodes, one chunk at a time.
type worker struct {
	nodes   []Node
	sinks   []Node
	retrier retrier
	// abort is set when the worker's context ends. It is cheaper to ask.
	abort atomic.Bool

	// Where the worker is, for [PlaceOf].
	chunk *chunk
	node  string
	at    ref
}

type workerKey struct{}

// newWorker also returns the context that the worker's calls must be given.
func newWorker(ctx context.Context, nodes, sinks []Node, r retrier) (*worker, context.Context) {
	w := &worker{nodes: nodes, sinks: sinks, retrier: r}
	context.AfterFunc(ctx, func() { w.abort.Store(true) })
	return w, context.WithValue(ctx, workerKey{}, w)
}

func (w *worker) work(ctx context.Context, c *chunk) error {
	w.chunk = c
	defer func() { w.chunk, c.rows = nil, nil }()
	for i, earlier := range c.cut.earlier {
		for number, sink := range w.sinks {
			if slices.Contains(earlier.Taken, sink.Name) {
				c.slots[i].taken |= sinkBit(number)
			}
		}
	}
	if err := c.cut.decode(c); err != nil {
		return err
	}
	for _, node := range w.nodes {
		w.node = node.Name
		if err := guard(func() error { return node.run(ctx, w, c) }); err != nil {
			if _, panicked := err.(panicError); panicked { //nolint:errorlint // guard returns it bare
				return c.blame(w.at.record, node.Name, err)
			}
			return err
		}
	}
	if len(w.sinks) == 0 {
		for _, at := range c.rows.places() {
			c.slots[at.record].passed = true
		}
	}
	return nil
}

// Place mirrors the public Place.
type Place struct {
	File  string
	Line  int64
	Chunk int64
}

// PlaceOf returns the place of the record that a stage is being called for.
func PlaceOf(ctx context.Context) Place {
	w, ok := ctx.Value(workerKey{}).(*worker)
	if !ok || w.chunk == nil {
		return Place{}
	}
	origin := w.chunk.cut.Origin(int(w.at.record))
	return Place{File: origin.File, Line: origin.Line, Chunk: w.chunk.number}
}

type panicError struct {
	value any
	stack []byte
}

func (e panicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", e.value, e.stack) }

// guard turns a panic in a user's code into an error, which fails the run.
func guard(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicError{value, debug.Stack()}
		}
	}()
	return do()
}
