package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"strconv"

	"github.com/tranche/tranche/internal/ledger"
)

// site is where in a step a function is being called.
type site struct {
	// pass is nil in a preview.
	pass  *pass
	chunk *chunk
	node  string
	at    ref
	// members are the rows of a request. A stage's call has just the one at at.
	members []place
	// key is a task's, which has no pass.
	key string
}

type siteKey struct{}

func withSite(ctx context.Context, s *site) context.Context {
	return context.WithValue(ctx, siteKey{}, s)
}

// Place mirrors the public Place.
type Place struct {
	File  string
	Line  int64
	Chunk int64
}

// PlaceOf returns the place of the record that a function is being called for, or of the first.
func PlaceOf(ctx context.Context) Place {
	s, ok := ctx.Value(siteKey{}).(*site)
	if !ok || s.chunk == nil {
		return Place{}
	}
	origin := s.chunk.cut.Origin(int(s.at.record))
	return Place{File: origin.File, Line: origin.Line, Chunk: s.chunk.number}
}

// KeyOf returns the idempotency key of the call that ctx belongs to, or "".
func KeyOf(ctx context.Context) string {
	s, ok := ctx.Value(siteKey{}).(*site)
	if !ok {
		return ""
	}
	if s.chunk == nil || s.pass == nil {
		return s.key
	}
	p, members, seed := s.pass, s.members, fmt.Append(nil, s.pass.Pass.Number)
	if members == nil {
		members, seed = []place{{s.chunk.start + int64(s.at.record), s.at.sub}}, s.chunk.seed(p.Pass, int(s.at.record))
	}
	var text []byte
	if s.chunk.of != nil {
		text = append(text, "failed"...)
	}
	for _, m := range members {
		at := s.chunk.place(int(m.Record - s.chunk.start))
		text = fmt.Appendf(text, " %d.%d.%d", cmp.Or(at.Part, p.Pass.Part), at.Record, m.Sub)
	}
	// The record that the node refused may have been mended, and must then be new to the receiver.
	refusals := 0
	if members[0].Record == p.began.Records {
		refusals = p.began.Refusals[s.node]
	}
	return p.Attempt.Run.Key("call", p.Pass.Step, s.node, strconv.Itoa(refusals), string(seed), string(text))
}

// seed tells a record's calls from those for any other reading of it. A stage may have been
// called for records past the one that stopped the step, and their lines may be edited, so it covers the text.
func (c *chunk) seed(pass ledger.Pass, record int) []byte {
	if c.cut.earlier != nil && c.cut.earlier[record].Seed != nil {
		return c.cut.earlier[record].Seed
	}
	sum := fnv.New64a()
	_, _ = io.WriteString(sum, c.cut.Origin(record).Raw) // a hash takes all
	return binary.AppendUvarint(sum.Sum(nil), uint64(pass.Number))
}
