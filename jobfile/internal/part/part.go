// Package part is the seam between a job file and the connectors that it can name.
package part

import (
	"context"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/expression"
	"github.com/tranche/tranche/jobfile/internal/option"
	"github.com/tranche/tranche/record"
)

// Source is the library's, for a job file's records.
type Source = tranche.Source[*record.Record]

// Sink is the library's, for a job file's records.
type Sink = tranche.Sink[*record.Record]

// Flow is the library's, for a job file's records.
type Flow = tranche.Flow[*record.Record]

// Connector is what one key can stand for under read, process and write. Any part may be nil.
type Connector struct {
	Key    string
	Source *Part[Source]
	Stage  *Part[Stage]
	Sink   *Part[Sink]
}

// Part builds one source, stage or sink.
type Part[T any] struct {
	Help string
	// Reference is the Markdown of the part's own keys.
	Reference string
	// Build notes any mistake in n, and its result is then never used.
	Build func(n option.Node, fields *Fields) T
}

// Stage adds itself to a flow. It leaves alone the records for which applies, if set, is false.
type Stage func(f Flow, name string, applies *expression.Expression) Flow

// Change returns a stage that changes each record in place.
func Change(change func(context.Context, *record.Record) error, opts ...tranche.Option) Stage {
	return func(f Flow, name string, applies *expression.Expression) Flow {
		return tranche.Map(f, name, func(ctx context.Context, r *record.Record) (*record.Record, error) {
			return r, change(ctx, r)
		}, If(applies, opts...)...)
	}
}

// If adds to a stage's options its condition, which may be nil.
func If(applies *expression.Expression, opts ...tranche.Option) []tranche.Option {
	if applies == nil {
		return opts
	}
	return append(opts[:len(opts):len(opts)], tranche.If(func(ctx context.Context, r *record.Record) (bool, error) { return Holds(ctx, applies, r) }))
}

// Holds reports whether a condition, which may be nil, is true of a record.
func Holds(ctx context.Context, condition *expression.Expression, r *record.Record) (bool, error) {
	if condition == nil {
		return true, nil
	}
	ok, err := condition.Test(ctx, r)
	if err != nil {
		return false, Blame(err)
	}
	return ok, nil
}

// Blame fails the record for an expression's error if the record is at fault, and otherwise the run.
func Blame(err error) error {
	if expression.IsRecordFault(err) {
		return tranche.Reject(err)
	}
	return err
}
