package tranche

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/engine"
)

// Flow is a step in the making, whose records are of type T by now. It is a
// value: adding to it returns a new one.
//
// Each stage and sink has a name that is its own within the step. Failures are
// listed under it, and the ledger knows a sink by it from one attempt to the next.
type Flow[T any] struct {
	source engine.Source
	nodes  []engine.Node
}

// From starts a step that reads source.
func From[T any](source Source[T]) Flow[T] { return Flow[T]{source: eraseSource(source)} }

func then[B, A any](f Flow[A], node engine.Node) Flow[B] {
	return Flow[B]{f.source, append(slices.Clip(f.nodes), node)}
}

// Map replaces each record with what fn makes of it. An error marked with [Reject]
// fails that record, one marked [Transient] is tried again, and any other fails the run.
func Map[A, B any](f Flow[A], name string, fn func(context.Context, A) (B, error), opts ...Option) Flow[B] {
	return then[B](f, engine.Map(nodeOf(name, opts), fn))
}

// Split is [Map] to any number of children. They count as the one record that
// they came from: if a child fails, no sink gets any. A record without children is filtered.
func Split[A, B any](f Flow[A], name string, fn func(context.Context, A) ([]B, error), opts ...Option) Flow[B] {
	return then[B](f, engine.Split(nodeOf(name, opts), fn))
}

// Filter keeps the records for which keep is true. The others count as filtered.
func (f Flow[T]) Filter(name string, keep func(context.Context, T) (bool, error), opts ...Option) Flow[T] {
	return then[T](f, engine.Filter(nodeOf(name, opts), keep))
}

// To gives the records, as they are here, to a sink. More sinks and stages may
// follow, but must not change in place what a sink was given. Nothing is written
// until a record has passed all stages.
func (f Flow[T]) To(name string, sink Sink[T]) Flow[T] {
	return then[T](f, engine.To(nodeOf(name, sink.options), sink.erased, sink.when))
}

// Step finishes the step. In one without a sink, a record that ends well counts as written.
func (f Flow[T]) Step(name string, opts ...StepOption) Step {
	plan := &engine.Plan{Name: name, Source: f.source, Nodes: f.nodes}
	for _, opt := range slices.Concat(defaults, opts) {
		opt.apply(plan)
	}
	return Step{plan}
}
