package engine

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/record"
)

// Viewer is shown what a pass would do.
type Viewer struct {
	// Limit is how many source records are read, or 0 for all.
	Limit int64
	// Written is given each record that a sink would get.
	Written func(sink string, r *record.Record) error
	Failed  func(ledger.Failure) error
	Log     *slog.Logger
}

// Preview runs a plan's records through its stages, but for those that call
// out. It opens no sink and keeps no budget.
func Preview(ctx context.Context, plan *Plan, v Viewer) (counts ledger.Counts, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = guard(func() (err error) {
		k := &cutter{retrier: retrier{plan.Retry, ctx, v.Log}, size: plan.chunkSize()}
		if k.reader, err = plan.Source.Open(ctx, nil); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, k.reader.Close()) }()
		nodes := slices.DeleteFunc(slices.Clone(plan.Nodes), func(n Node) bool { return n.Calls })
		w, ctx := newWorker(ctx, nil, nodes, plan.sinks(), k.retrier)
		for v.Limit == 0 || counts.Read < v.Limit {
			if v.Limit > 0 {
				k.size = int(min(int64(k.size), v.Limit-counts.Read))
			}
			c, err := k.next(ctx)
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken input
				break
			}
			if err == nil {
				err = w.work(ctx, c)
			}
			if err == nil {
				err = v.show(plan.Name, w.sinks, c, &counts)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return counts, err
}

func (v Viewer) show(step string, sinks []Node, c *chunk, counts *ledger.Counts) error {
	next := make([]int, len(sinks))
	for i := range c.slots {
		s := &c.slots[i]
		for number, sink := range sinks {
			offered := c.offers[number].rows
			for refs := offered.places(); next[number] < len(refs) && int(refs[next[number]].record) == i; next[number]++ {
				if s.failure != nil {
					continue
				}
				r, err := sink.Sink.Fields(offered.value(next[number]))
				if err == nil {
					err = v.Written(sink.Name, r)
				}
				if err != nil {
					return err
				}
				s.taken |= sinkBit(number)
			}
		}
		counts.Read++
		if s.count(counts); s.failure != nil {
			if err := v.Failed(c.failure(ledger.Pass{Step: step}, i, s, nil)); err != nil {
				return err
			}
		}
	}
	return nil
}
