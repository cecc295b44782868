package engine

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/tranche/tranche/internal/ledger"
)

// openFailures returns the reader of a redrive: the failures that it chose, in
// source order. Its cursor is the first place that has not been read.
func (p *pass) openFailures() (*Reader, error) {
	query := ledger.FailureQuery{Run: p.Attempt.Run.Seq, Step: p.Pass.Step, Redrive: p.Pass.Number}
	if p.at.Cursor != nil {
		if err := json.Unmarshal(p.at.Cursor, &query.From); err != nil {
			return nil, err
		}
	}
	cut := func(ctx context.Context, limit int) (*Cut, error) {
		query.Limit = limit
		page, err := p.Store.Failures(ctx, query)
		if err != nil {
			return nil, err
		}
		if len(page) == 0 {
			return nil, io.EOF
		}
		// As in the first reading, no cut spans two files, whose envelopes may differ.
		if other := slices.IndexFunc(page, func(f ledger.Failure) bool { return f.File != page[0].File }); other >= 0 {
			page = page[:other]
		}
		start := query.From
		query.From = page[len(page)-1].Place.Next()
		c := &Cut{Records: p.plan.Source.Revive(p.ledgerCtx, page), earlier: page}
		for _, f := range page {
			c.Size += 2 * f.Size()
		}
		c.Origin = func(i int) Origin { return Origin{File: page[i].File, Line: page[i].Line} }
		c.Cursor = func(n int) []byte {
			place := start
			if n > 0 {
				place = page[n-1].Place.Next()
			}
			cursor, _ := json.Marshal(place) // numbers always encode
			return cursor
		}
		return c, nil
	}
	return &Reader{Cut: cut, Close: func() error { return nil }}, nil
}
