package core

import (
	"context"
	"time"
)

// Meter is told where a step's time goes. It is safe for concurrent use.
type Meter interface {
	// Chunk is given the time from a chunk's cut until it has settled.
	Chunk(time.Duration)
	Retry()
	RateWait(time.Duration)
}

type (
	metersKey struct{}
	meterKey  struct{}
	noMeter   struct{}
)

func (noMeter) Chunk(time.Duration)    {}
func (noMeter) Retry()                 {}
func (noMeter) RateWait(time.Duration) {}

// WithMeters has the steps of the runs under the returned context measured.
func WithMeters(ctx context.Context, of func(step string) Meter) context.Context {
	return context.WithValue(ctx, metersKey{}, of)
}

// InStep returns the context of one step.
func InStep(ctx context.Context, step string) context.Context {
	if of, ok := ctx.Value(metersKey{}).(func(string) Meter); ok {
		return context.WithValue(ctx, meterKey{}, of(step))
	}
	return ctx
}

// MeterOf returns the meter of the step that ctx belongs to, or one that does nothing.
func MeterOf(ctx context.Context) Meter {
	if m, ok := ctx.Value(meterKey{}).(Meter); ok {
		return m
	}
	return noMeter{}
}
