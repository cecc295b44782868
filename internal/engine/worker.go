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

	// callers is nil in a preview, whose calls are made one by one.
	callers map[string]*caller

	site
}

// newWorker also returns the context that the worker's calls must be given.
func newWorker(ctx context.Context, p *pass, nodes, sinks []Node, r retrier) (*worker, context.Context) {
	w := &worker{nodes: nodes, sinks: sinks, retrier: r, site: site{pass: p}}
	if p != nil {
		w.callers = p.callers
	}
	context.AfterFunc(ctx, func() { w.abort.Store(true) })
	return w, withSite(ctx, &w.site)
}

// aside returns the context for a call that runs beside the worker.
func (w *worker) aside(ctx context.Context, at ref) context.Context {
	return withSite(ctx, &site{pass: w.pass, chunk: w.chunk, node: w.node, at: at})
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
