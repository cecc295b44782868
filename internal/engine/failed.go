package engine

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/record"
)

// Failed records go on as fields, whatever the step's types are. Nodes and stations see
// them in a shadow of their chunk, in which they have not failed, and so need no code of their own for them.

// Accept says which records a node is for. Sinks that can refuse are written in this order.
type Accept uint8

// The choices.
const (
	AcceptOK Accept = iota
	AcceptAll
	AcceptFailed
)

// The fields that a failed record gains.
const (
	ErrorField = "error"
	RawField   = "raw"
)

type failedRows = rows[*record.Record]

// shadow returns a chunk with the same records, none of which has failed.
func (c *chunk) shadow() *chunk {
	return &chunk{
		of: c, cut: c.cut, start: c.start, first: c.first, number: c.number, slots: make([]slot, len(c.slots)), end: c.end,
		turns: newTurns(len(c.turns)), replayed: true, // so that a stop does not cut it short
	}
}

// failedRows returns the chunk's failed records, and fills in the notes that are new.
func (w *worker) failedRows(c *chunk, which func(*note) bool) *failedRows {
	out := new(failedRows)
	for i := 0; c.failed > 0 && i < len(c.slots) && (c.short == nil || i < c.short.keep); i++ {
		n := c.slots[i].failure
		if n == nil || !which(n) {
			continue
		}
		if n.rows == nil {
			r := w.fieldsAtFailure(c, i, n)
			r.Set(ErrorField, record.Text(core.Redact(n.message)))
			n.rows = []*record.Record{r}
		}
		for sub, r := range n.rows {
			out.add(r, ref{int32(i), int32(sub)})
		}
	}
	return out
}

func anyNote(*note) bool { return true }

// fieldsAtFailure returns a copy of the value that the node failed or, if that has no fields, the text that was read.
func (w *worker) fieldsAtFailure(c *chunk, i int, n *note) *record.Record {
	named := func(node Node) bool { return node.Name == n.node }
	v := n.value
	if sink := slices.IndexFunc(w.sinks, named); v == nil && sink >= 0 {
		offered := c.offers[sink].rows
		if row := firstRow(offered.places(), i); row < len(offered.places()) {
			v = offered.value(row)
		}
	}
	if at := slices.IndexFunc(w.nodes, named); v != nil && at >= 0 {
		if r, err := w.nodes[at].Fields(v); err == nil && r != nil {
			return r.Clone()
		}
	}
	r, raw := new(record.Record), c.cut.Origin(i).Raw
	if c.cut.earlier != nil {
		raw = string(c.cut.earlier[i].Raw)
	}
	r.Set(RawField, record.Text(string([]rune(raw)))) // any sink can write it, since it is UTF-8 now
	return r
}

// runOn runs a node on rows in the shadow of their chunk.
func (w *worker) runOn(ctx context.Context, node Node, shadow *chunk, in *failedRows) error {
	was := w.chunk
	defer func() { w.chunk = was }()
	w.chunk, shadow.rows = shadow, in
	return w.run(ctx, node)
}

// tend runs a stage on failed records. One that it fails again goes on as it is, with its first error.
func (w *worker) tend(ctx context.Context, node Node, c *chunk, in *failedRows) error {
	if len(in.refs) == 0 {
		return nil
	}
	shadow, given := c.shadow(), slices.Clone(in.refs)
	if err := w.runOn(ctx, node, shadow, in); err != nil {
		return err
	}
	passed := func(at ref) bool { return shadow.slots[at.record].failure == nil }
	for _, at := range given {
		if n := c.slots[at.record].failure; passed(at) {
			n.rows = n.rows[:0]
		}
	}
	out := shadow.rows.(*failedRows)
	for i, at := range out.refs {
		if n := c.slots[at.record].failure; passed(at) {
			n.rows = append(n.rows, out.values[i])
		}
	}
	return nil
}

// aftercare returns where the stages begin that are only for failed records and that no other stage follows.
// They run after the sinks that can refuse, so that they see those records too.
func aftercare(nodes []Node) (from int) {
	for i, node := range nodes {
		if node.Sink == nil && node.Accept != AcceptFailed && node.total == nil {
			from = i + 1
		}
	}
	return from
}

// tendLate takes the records that have failed since it was last called through the aftercare.
func (w *worker) tendLate(ctx context.Context, c *chunk) error {
	if c.failed == 0 {
		return nil
	}
	for _, node := range w.nodes[w.aftercare:] {
		if node.Sink == nil && node.Accept == AcceptFailed {
			if err := w.tend(ctx, node, c, w.failedRows(c, func(n *note) bool { return !n.tended })); err != nil {
				return err
			}
		}
	}
	for i := range c.slots {
		if n := c.slots[i].failure; n != nil {
			n.tended = true
		}
	}
	return nil
}

// divert returns the shadow in which some sinks that accept failed records are offered all that is for them.
func (w *worker) divert(ctx context.Context, c *chunk, sinks sinkSet) (*chunk, error) {
	shadow := c.shadow()
	if c.cut == nil {
		return shadow, nil
	}
	if err := w.tendLate(ctx, c); err != nil {
		return nil, err
	}
	for i, s := range c.slots {
		if shadow.slots[i].taken = s.taken; s.failure != nil {
			shadow.slots[i].taken |= s.told
		}
	}
	for number, sink := range w.sinks {
		if sinks&sinkBit(number) == 0 {
			shadow.offers = append(shadow.offers, offer{rows: new(failedRows)})
			continue
		}
		if err := w.runOn(ctx, sink, shadow, w.failedRows(c, anyNote)); err != nil {
			return nil, err
		}
		if sink.Accept == AcceptAll {
			o := &shadow.offers[number]
			o.rows = interleave(c, c.offers[number].rows.(*failedRows), o.rows.(*failedRows))
		}
	}
	return shadow, nil
}

// interleave adds to the failed rows those of the records that have not failed, in source order.
func interleave(c *chunk, ok, failed *failedRows) *failedRows {
	out, next := new(failedRows), 0
	for i, at := range ok.refs {
		for ; next < len(failed.refs) && failed.refs[next].record < at.record; next++ {
			out.add(failed.values[next], failed.refs[next])
		}
		if int(at.record) < len(c.slots) && c.slots[at.record].failure == nil {
			out.add(ok.values[i], at)
		}
	}
	return &failedRows{append(out.values, failed.values[next:]...), append(out.refs, failed.refs[next:]...)}
}

// rejoin gives a shadow's outcomes to its chunk, and returns that.
func (w *worker) rejoin(shadow *chunk, sinks sinkSet) *chunk {
	c := shadow.of
	if c == nil || shadow.cut == nil {
		return lastChunk(shadow.end)
	}
	for i, own := range shadow.slots {
		switch s := &c.slots[i]; {
		case s.failure == nil && own.failure != nil:
			c.fail(int32(i), *own.failure)
		case s.failure == nil:
			s.taken |= own.taken & sinks
		case own.failure != nil:
			w.retrier.log.Warn("a sink has refused a failed record, which is still among the run's failures",
				"sink", own.failure.node, "record", c.where(i), "error", core.Redact(own.failure.message))
		default:
			s.told |= own.taken & sinks &^ s.taken
		}
	}
	return c
}

// relay passes on what change makes of each chunk, up to the last.
func relay(in <-chan *chunk, out chan<- *chunk, change func(*chunk) (*chunk, error)) {
	for {
		c := <-in
		if err := guard(func() (err error) { c, err = change(c); return err }); err != nil {
			c = lastChunk(err)
		}
		last := c.end != nil
		if out <- c; last {
			return
		}
	}
}
