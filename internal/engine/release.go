package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
)

// ErrWaiting means that all that is left of a pass are records that wait for their signals.
var ErrWaiting = errors.New("records are waiting for their signals")

// Look is the time between two looks at whether waiting records may go on.
const Look = 100 * time.Millisecond

// releases reads a pass's waiting records as their turns come. Their cuts go between those of
// the source, under the same checkpoint, so both reach the same files and share one budget.
type releases struct {
	pass *pass
	// awaits are in the plan's order, as they were seen when looked. Cut has the last turn of each that is in a cut.
	awaits []ledger.Await
	looked time.Time
	cut    map[string]int64
	// fetched has the records that follow those, as far as they have been read.
	fetched map[string][]ledger.Released
	// drained is set once the source has no more.
	drained bool
}

func (p *pass) openReleases(ctx context.Context) error {
	r := &releases{pass: p, cut: map[string]int64{}, fetched: map[string][]ledger.Released{}, drained: p.at.Phase == ledger.Releasing}
	if p.gathers() || !r.drained && p.at.Counts.Waiting == 0 && !slices.ContainsFunc(p.plan.Nodes, Node.awaits) {
		return nil
	}
	var was, now []string
	known, err := p.Store.KnownAwaits(ctx, p.Attempt.Run)
	for _, w := range known {
		if w.Pass == p.Pass {
			was, r.cut[w.Node] = append(was, w.Node), w.Taken
		}
	}
	timeouts := map[string]time.Duration{}
	for _, node := range p.plan.Nodes {
		if node.awaits() {
			now, timeouts[node.Name] = append(now, node.Name), *node.timeout
		}
	}
	slices.Sort(was)
	// A job file numbers its awaits, so one more or less could make records come out at another.
	if slices.Sort(now); err == nil && p.at.Counts.Waiting > 0 && !slices.Equal(was, now) {
		return fmt.Errorf("the step's awaits were %q and are now %q, and records are waiting; change them back, or start again with --new", was, now)
	}
	if err == nil {
		err = p.Attempt.SetAwaits(ctx, p.Pass, timeouts)
	}
	if p.releases = r; err != nil {
		return err
	}
	return r.look()
}

func (r *releases) place(w ledger.Await) int {
	return slices.IndexFunc(r.pass.plan.Nodes, func(n Node) bool { return n.Name == w.Node && n.awaits() })
}

func (r *releases) look() error {
	all, err := r.pass.Store.Awaits(r.pass.ledgerCtx, r.pass.Attempt.Run)
	r.awaits, r.looked = slices.DeleteFunc(all, func(w ledger.Await) bool { return w.Pass != r.pass.Pass }), time.Now()
	slices.SortFunc(r.awaits, func(a, b ledger.Await) int { return r.place(a) - r.place(b) })
	return err
}

func (r *releases) ready(w ledger.Await) bool { return w.Released > r.cut[w.Node] }

// choose returns the await that the next cut comes from, "" for the source, or [io.EOF] if nothing can go on.
func (r *releases) choose(ctx context.Context, position int64) (node string, _ error) {
	p := r.pass
	// An attempt goes on where the last one was, whose next record may have halted it or been sent in part.
	if entry := p.began.Entry; position == p.began.Records && (entry == "" && !r.drained ||
		slices.ContainsFunc(r.awaits, func(w ledger.Await) bool { return w.Node == entry && r.ready(w) })) {
		return entry, nil
	}
	for looks := 0; ; looks++ {
		for _, w := range slices.Backward(r.awaits) {
			if r.ready(w) {
				return w.Node, nil
			}
		}
		switch {
		case !r.drained && (looks > 0 || !p.lockstep && time.Since(r.looked) < Look):
			return "", nil
		case looks == 2:
			return "", io.EOF
		case looks == 1:
			// The open chunks may park records whose signals have come.
			if err := p.window.drain(ctx); err != nil {
				return "", err
			}
			if err := p.commits.flush(p.ledgerCtx); err != nil {
				return "", err
			}
		}
		if err := r.look(); err != nil {
			return "", err
		}
	}
}

// none returns a cut without records that leaves the cursor alone.
func (r *releases) none() *Cut {
	return &Cut{Records: r.pass.plan.Source.Revive(r.pass.ledgerCtx, nil)}
}

// end returns the cut that tells the checkpoint that the source need not be opened again.
func (r *releases) end() *Cut {
	cut := r.none()
	cut.last, r.drained = true, true
	return cut
}

// fetch returns the record that lies so many after the last that is in a cut.
func (r *releases) fetch(w ledger.Await, i int) (ledger.Released, error) {
	if i == len(r.fetched[w.Node]) {
		more, err := r.pass.Store.Released(r.pass.ledgerCtx, w, r.cut[w.Node]+int64(i))
		if err != nil {
			return ledger.Released{}, err
		}
		r.fetched[w.Node] = append(r.fetched[w.Node], more...)
	}
	return r.fetched[w.Node][i], nil
}

// gather fills a cut with an await's next records. Given their number as the limit, it takes the same ones again.
func (r *releases) gather(cut *Cut, w ledger.Await, limit int) error {
	var keys []string
	var ends []int // of each record's keys
	for i := 0; i < limit && r.cut[w.Node]+int64(i) < w.Released && cut.Size < windowBytes/2; i++ {
		released, err := r.fetch(w, i)
		if err != nil {
			return err
		}
		parked, read, err := parseParking(released)
		if err != nil {
			return err
		}
		// As in the first reading, no cut spans two documents, whose envelopes may differ.
		if read.Step = w.Pass.Step; i > 0 && read.Layout != nil && read.File != cut.earlier[0].File {
			break
		}
		// What is signalled after a timeout must change nothing.
		if parked.late == "" {
			keys = append(keys, parked.keys...)
		}
		cut.released, cut.earlier, ends = append(cut.released, parked), append(cut.earlier, read), append(ends, len(keys))
		cut.Size += 8 * len(released.Record)
	}
	answers, seen, err := r.pass.Store.Answers(r.pass.ledgerCtx, r.pass.Attempt.Run, keys, ends[0])
	n, _ := slices.BinarySearch(ends, seen+1)
	cut.released, cut.earlier = cut.released[:n], cut.earlier[:n]
	for _, parked := range cut.released {
		if parked.late == "" {
			parked.answers = answers
		}
	}
	for _, answer := range answers {
		cut.Size += 4 * len(answer.Data)
	}
	return err
}

// next cuts an await's released records. Their chunk has no rows before that await, which then brings theirs.
func (r *releases) next(node string, limit int) (*Cut, error) {
	ctx, source, found := r.pass.ledgerCtx, r.pass.plan.Source, new(Cut)
	if err := r.gather(found, r.awaits[slices.IndexFunc(r.awaits, func(w ledger.Await) bool { return w.Node == node })], limit); err != nil {
		return nil, err
	}
	cut := source.readAgain(ctx, found.earlier)
	cut.entry, cut.released, cut.Size = node, found.released, found.Size
	noRows := cut.decode
	cut.decode = func(c *chunk) error {
		origins, err := source.origins(ctx, cut)
		for i, origin := range origins {
			cut.released[i].origin = origin
		}
		return errors.Join(err, noRows(c))
	}
	r.cut[node], r.fetched[node] = r.cut[node]+int64(cut.len), r.fetched[node][cut.len:]
	return cut, nil
}
