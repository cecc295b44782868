package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/pace"
)

// Calling is how a node makes its calls.
type Calling struct {
	// Concurrency is how many may be under way in all, or 0 if that was not set.
	Concurrency int
	// Rate has a key only if other nodes are to share it.
	Rate  ledger.Rate
	Pause time.Duration
	// Most is how many rows one request of a sink may hold, or 0 for a chunk's.
	Most int
}

func (c Calling) check() error {
	switch {
	case c.Concurrency < 0, c.Pause < 0, c.Most < 0:
		return errors.New("a concurrency, a pause or a request's size cannot be negative")
	case c.Rate.Limit < 0, c.Rate.Limit > 0 && c.Rate.Window < time.Millisecond:
		return errors.New("a rate must allow at least 1 record, in a window of at least 1 ms")
	}
	return nil
}

func (c Calling) paced() bool { return c.Rate.Limit > 0 || c.Pause > 0 }

// atOnce returns how many calls may be under way.
func (c Calling) atOnce() int { return max(c.Concurrency, 1) }

// largest returns the most rows that one call may have, or 0 for any number.
func (c Calling) largest() int { return leastOf(c.Most, c.Rate.Limit) }

// leastOf returns the least of the numbers that are not 0.
func leastOf(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// within returns about how many calls of one row each the pace allows in a time, or 0 for any number.
func (c Calling) within(d time.Duration) (n int) {
	if c.Rate.Limit > 0 {
		n = max(1, int(float64(c.Rate.Limit)*d.Seconds()/c.Rate.Window.Seconds()))
	}
	if c.Pause > 0 {
		n = leastOf(n, max(1, int(d/c.Pause)))
	}
	return n
}

// pacer holds one node's calls to its pace. The zero pacer holds nothing back.
type pacer struct {
	rate, pause *pace.Limiter
	limit       int
}

// newPacer names a pace after the job and not the run, so that it holds from one run to the next.
func (s Setting) newPacer(ctx context.Context, node Node) (made pacer) {
	own := fmt.Sprintf("%q %q %q", s.Attempt.Run.Job, s.Pass.Step, node.Name)
	key := cmp.Or(node.Rate.Key, own)
	if node.Rate.Limit > 0 {
		made.rate, made.limit = pace.New(ctx, s.Store, ledger.Rate{Key: key, Limit: node.Rate.Limit, Window: node.Rate.Window}), node.Rate.Limit
	}
	if node.Pause > 0 {
		made.pause = pace.New(ctx, s.Store, ledger.Rate{Key: "pause " + key, Limit: 1, Window: node.Pause})
	}
	return made
}

// take waits until a call with this many rows may start. Call done when it has ended.
func (p pacer) take(ctx context.Context, rows int) (done func(), err error) {
	paused, rated := func() {}, func() {}
	if p.pause != nil || p.rate != nil {
		defer func(began time.Time) { core.MeterOf(ctx).RateWait(time.Since(began)) }(time.Now())
	}
	if p.pause != nil {
		if paused, err = p.pause.Take(ctx, 1); err != nil {
			return nil, err
		}
	}
	// Only a transaction with the children of a split can have more rows than the limit. It waits for them all.
	for ; p.rate != nil && rows > 0; rows -= p.limit {
		rated()
		if rated, err = p.rate.Take(ctx, min(rows, p.limit)); err != nil {
			paused()
			return nil, err
		}
	}
	return func() { rated(); paused() }, nil
}

func (p pacer) close() {
	for _, l := range []*pace.Limiter{p.rate, p.pause} {
		if l != nil {
			_ = l.Close() // permits that are not given back come free a little later
		}
	}
}
