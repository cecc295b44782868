package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/core"
)

// Retry is how outages are waited out.
type Retry struct {
	Attempts            int
	Backoff, MaxBackoff time.Duration
}

func (r Retry) check() error {
	if r.Attempts < 1 || r.Backoff < 0 || r.MaxBackoff < 0 {
		return errors.New("retry needs at least 1 attempt, and waits that are not negative")
	}
	return nil
}

// wait returns a time between half and all of the backoff after this many attempts.
func (r Retry) wait(attempts int) time.Duration {
	backoff := min(r.Backoff, r.MaxBackoff)
	for ; attempts > 1 && backoff < r.MaxBackoff && backoff > 0; attempts-- {
		backoff += min(backoff, r.MaxBackoff-backoff)
	}
	return backoff - rand.N(backoff/2+1)
}

// hold keeps back all of a node's calls once one has been told to wait. It is when they may go on, in Unix nanoseconds.
type hold struct{ until atomic.Int64 }

func (h *hold) heed(err error) {
	if _, wait := core.Classify(err); wait > 0 {
		h.until.Store(max(h.until.Load(), time.Now().Add(wait).UnixNano()))
	}
}

// wait also returns when ctx ends.
func (h *hold) wait(ctx context.Context) {
	if wait := time.Until(time.Unix(0, h.until.Load())); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// retrier is the one place where an error's class decides whether to try again.
type retrier struct {
	Retry
	// stop ends a wait early: a run that is asked to stop does not sit out an outage.
	stop context.Context
	log  *slog.Logger
}

func (r retrier) do(ctx context.Context, try func() error) error { return r.after(ctx, try(), try) }

// after goes on from a first try that ended with err.
func (r retrier) after(ctx context.Context, err error, try func() error) error {
	for attempts, throttles := 0, 0; err != nil; err = try() {
		class, wait := core.Classify(err)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case class == core.Transient:
			if attempts++; attempts >= r.Attempts {
				// The new class keeps a caller's retrier from starting over.
				return &core.Fault{Class: core.Fatal, Err: fmt.Errorf("gave up after attempt %d: %w", attempts, err)}
			}
			wait = max(wait, r.wait(attempts))
		case class != core.Throttled:
			return err
		case wait <= 0:
			throttles++
			wait = r.wait(throttles)
		}
		log := r.log
		if chunk := PlaceOf(ctx).Chunk; chunk > 0 {
			log = log.With("chunk", chunk)
		}
		core.MeterOf(ctx).Retry()
		log.Warn("trying again", "in", wait.Round(time.Millisecond), "error", core.Redact(err.Error()))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.stop.Done():
			return context.Cause(r.stop)
		}
	}
	return nil
}
