package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tranche/tranche/internal/ledger"
)

// draft is a staged sink's open output.
type draft struct {
	Draft
	pacer
	name     string
	sink     int
	accept   Accept
	withhold bool
	// begun is set once the draft has seen its first record, and workers may encode.
	begun atomic.Bool
}

type drafts []*draft

func (p *pass) openDrafts(ctx context.Context) error {
	for number, node := range p.sinks {
		if node.Sink.Stager == nil || p.spools() {
			continue
		}
		d := &draft{name: node.Name, sink: number, accept: node.Accept, withhold: p.writing(node.Name).Withhold}
		err := p.retrier.do(ctx, func() (err error) {
			d.Draft, err = node.Sink.Stager.Open(ctx, p.writing(node.Name), p.at.Sinks[node.Name])
			return err
		})
		if err != nil {
			return err
		}
		d.pacer = p.newPacer(ctx, node)
		p.drafts, p.accepting[d.accept] = append(p.drafts, d), append(p.accepting[d.accept], d)
	}
	return nil
}

// encodeBegun is the workers' part. It stops at a draft that has not begun, so
// that a record's first failure is the same wherever it is encoded.
func (all drafts) encodeBegun(c *chunk) error {
	for _, d := range all {
		if !d.begun.Load() {
			break
		}
		if err := d.encode(c); err != nil {
			return err
		}
	}
	return nil
}

// encodeRest does, in source order, what the workers had to leave.
func (all drafts) encodeRest(c *chunk) error {
	for _, d := range all {
		o := c.offers[d.sink]
		for row, at := range o.rows.places() {
			if d.begun.Load() {
				break
			}
			if !c.slots[at.record].owes(d.sink) {
				continue
			}
			if err := o.rows.begin(d.Draft, row); err == nil {
				d.begun.Store(true)
			} else if err := c.blame(at.record, d.name, nil, err); err != nil {
				return err
			}
		}
		if o.encoded == nil && d.begun.Load() {
			if err := d.encode(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) encode(c *chunk) (err error) {
	o := &c.offers[d.sink]
	o.encoded, err = o.rows.encode(d.Draft, c, d.sink, d.name)
	return err
}

// pace waits until each draft may have the chunk's rows.
func (all drafts) pace(ctx context.Context, c *chunk) error {
	for _, d := range all {
		done, err := d.take(ctx, len(c.offers[d.sink].rows.places()))
		if err != nil {
			return err
		}
		done()
	}
	return nil
}

// add appends the records of a chunk that have not failed.
func (all drafts) add(c *chunk) error {
	for _, d := range all {
		o := c.offers[d.sink]
		if o.encoded == nil {
			continue
		}
		if data := o.encoded.take(c, d.sink, o.rows.places()); len(data) > 0 {
			if err := d.Append(c.number, data); err != nil {
				return err
			}
		}
		encodedPool.Put(o.encoded)
	}
	return nil
}

// addLate is all that is done for drafts that accept failed records.
func (all drafts) addLate(ctx context.Context, w *worker, c *chunk) error {
	for i, d := range all {
		shadow, err := w.divert(ctx, c, sinkBit(d.sink))
		one := all[i : i+1]
		if err == nil {
			err = one.encodeRest(shadow)
		}
		if err == nil {
			err = one.pace(ctx, shadow)
		}
		if err == nil {
			err = one.add(shadow)
		}
		if err != nil {
			return err
		}
		w.rejoin(shadow, sinkBit(d.sink))
	}
	return nil
}

// release shows the parts that a durable checkpoint has.
func (all drafts) release(at ledger.Checkpoint) error {
	for _, d := range all {
		if r, ok := d.Draft.(interface{ Release(state []byte) error }); ok && !d.withhold {
			if err := r.Release(at.Sinks[d.name]); err != nil {
				return fmt.Errorf("%s: %w", d.name, err)
			}
		}
	}
	return nil
}

func (all drafts) each(do func(Draft) error) (err error) {
	for _, d := range all {
		err = errors.Join(err, do(d.Draft))
	}
	return err
}

// eachStager calls do with every staged sink's committed state.
func (p *pass) eachStager(do func(s *Stager, w Writing, state []byte) error) error {
	for _, node := range p.sinks {
		if s := node.Sink.Stager; s != nil && !p.spools() {
			if err := do(s, p.writing(node.Name), p.at.Sinks[node.Name]); err != nil {
				return fmt.Errorf("%s: %w", node.Name, err)
			}
		}
	}
	return nil
}
