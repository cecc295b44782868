package engine

import (
	"errors"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/record"
)

// parking is a source record while it waits.
type parking struct {
	node string
	// rows are its values at the await, as records. Picks has each one's place among the keys, or -1.
	rows, picks []record.Value
	keys        []string

	// The rest is known once it is released.
	answers map[string]ledger.Member
	late    string
	// origin is what the source attaches to its records.
	origin any
}

// newParking returns nil if no row has a key.
func newParking(node string, keys []string) *parking {
	p := &parking{node: node, picks: make([]record.Value, len(keys))}
	places := map[string]int{"": -1}
	for i, key := range keys {
		place, known := places[key]
		if !known {
			place, p.keys = len(p.keys), append(p.keys, key)
			places[key] = place
		}
		p.picks[i] = record.Int(int64(place))
	}
	if p.keys == nil {
		return nil
	}
	return p
}

// signalOf returns the zero value for a row that waits only with its siblings.
func (p *parking) signalOf(row int32) ledger.Member {
	if pick := p.picks[row].Int(); pick >= 0 {
		signal := p.answers[p.keys[pick]]
		signal.Key = p.keys[pick]
		return signal
	}
	return ledger.Member{}
}

const (
	parkingVersion = 1
	parkingParts   = 13
)

// stored returns the ledger's form. It has all that a failure would, since the record may yet fail.
func (p *parking) stored(read ledger.Failure) (ledger.Parked, error) {
	data, err := record.List(record.Int(parkingVersion), record.List(p.rows...), record.List(p.picks...),
		record.Int(int64(read.Place.Part)), record.Int(read.Place.Record), record.Text(read.File), record.Int(read.Line),
		record.Bytes(read.Fields), record.Bytes(read.Raw), record.Bytes(read.Layout), listOf(read.Taken), listOf(p.keys), record.Bytes(read.Seed)).MarshalBinary()
	return ledger.Parked{Node: p.node, Keys: p.keys, Record: data}, err
}

func parseParking(r ledger.Released) (*parking, ledger.Failure, error) {
	var v record.Value
	if err := v.UnmarshalBinary(r.Record); err != nil {
		return nil, ledger.Failure{}, err
	}
	parts := v.List()
	if len(parts) != parkingParts || parts[0].Int() != parkingVersion {
		return nil, ledger.Failure{}, errors.New("a waiting record was stored by a newer tranche; upgrade to go on")
	}
	bytes := func(v record.Value) []byte { return append([]byte(nil), v.Bytes()...) } // nil if empty
	read := ledger.Failure{
		Place: ledger.Place{Part: int(parts[3].Int()), Record: parts[4].Int()}, File: parts[5].Text(), Line: parts[6].Int(),
		Fields: bytes(parts[7]), Raw: bytes(parts[8]), Layout: bytes(parts[9]), Taken: textsOf(parts[10]), Seed: bytes(parts[12]),
	}
	return &parking{rows: parts[1].List(), picks: parts[2].List(), keys: textsOf(parts[11]), late: r.Late}, read, nil
}

func listOf(texts []string) record.Value {
	items := make([]record.Value, len(texts))
	for i, text := range texts {
		items[i] = record.Text(text)
	}
	return record.List(items...)
}

func textsOf(list record.Value) (texts []string) {
	for _, item := range list.List() {
		texts = append(texts, item.Text())
	}
	return texts
}
