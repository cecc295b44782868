package tranche

import (
	"context"

	"github.com/tranche/tranche/internal/engine"
)

// Sink is where a step's records go. A connector, [SinkFunc], [Staged] or [Transactional] makes one.
type Sink[T any] struct {
	erased engine.Sink
	when   func(context.Context, T) (bool, error)
}

// When returns a sink that gets only the records for which want is true. A
// record that no sink wants counts as filtered.
func (s Sink[T]) When(want func(context.Context, T) (bool, error)) Sink[T] {
	earlier := s.when
	if s.when = want; earlier != nil {
		s.when = func(ctx context.Context, v T) (bool, error) {
			if ok, err := earlier(ctx, v); !ok || err != nil {
				return false, err
			}
			return want(ctx, v)
		}
	}
	return s
}

// Staged returns the sink that writes through s.
func Staged[T any](s Stager[T]) Sink[T] {
	return Sink[T]{erased: engine.Sink{Fields: fieldsOfAny[T](), Stager: eraseStager(s)}}
}

// Transactional returns the sink that writes through t.
func Transactional[T any](t Transactor[T]) Sink[T] {
	return Sink[T]{erased: engine.Sink{Fields: fieldsOfAny[T](), Transactor: eraseTransactor(t)}}
}

// SinkFunc returns a sink that calls write with one chunk's records at a time,
// in source order. It gets each record at least once: a crash repeats the chunks
// that were not yet committed.
//
// If write returns an error marked with [Reject], it must have taken none of the
// records. It is then called with halves of them, until the bad ones stand alone.
func SinkFunc[T any](write func(ctx context.Context, records []T) error) Sink[T] {
	return Transactional[T](&funcSink[T]{write})
}

// funcSink is its own store, whose transactions do nothing and which keeps no receipt.
type funcSink[T any] struct {
	write func(context.Context, []T) error
}

func (f *funcSink[T]) Target(context.Context) (Store, string, error)      { return f, "", nil }
func (f *funcSink[T]) Writer(context.Context, Session) (Writer[T], error) { return f, nil }
func (f *funcSink[T]) Write(ctx context.Context, records []T) error       { return f.write(ctx, records) }

func (f *funcSink[T]) Open(context.Context, Writing) (Session, []byte, error) { return f, nil, nil }
func (*funcSink[T]) Forget(context.Context, Writing) error                    { return nil }
func (*funcSink[T]) Begin(context.Context) error                              { return nil }
func (*funcSink[T]) Try(_ context.Context, write func() error) error          { return write() }
func (*funcSink[T]) Commit(context.Context, []byte) error                     { return nil }
func (*funcSink[T]) Close() error                                             { return nil }
