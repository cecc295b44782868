package engine

import "context"

// gate puts the worked chunks back in order, and lets none through that must
// not be written: none after a failure, and none past the budget.
func (p *pass) gate(ctx context.Context, order <-chan *chunk, out chan<- *chunk, before tally) {
	for {
		c := awaitWorked(ctx, order)
		if c.cut != nil {
			if err := guard(func() error { return p.admit(c, before) }); err != nil {
				c.void(err)
			}
			before = before.plus(c)
		}
		last := c.end != nil
		if out <- c; last {
			return
		}
	}
}

func awaitWorked(ctx context.Context, order <-chan *chunk) *chunk {
	select {
	case c := <-order:
		if c.worked == nil {
			return c
		}
		select {
		case <-c.worked:
			return c
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return lastChunk(context.Cause(ctx))
}

func (p *pass) admit(c *chunk, before tally) error {
	if err := p.drafts.encodeRest(c); err != nil {
		return err
	}
	for _, t := range p.stores {
		t.recovered.recall(c, t.sinkSet())
	}
	if v := p.budget.judge(before, c, p.floor); v != nil {
		v.apply(c)
	}
	if len(p.stores) == 0 {
		return nil
	}
	return p.commits.awaitJournal(p.ledgerCtx, c.after())
}
