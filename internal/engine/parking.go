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

func (p *parking) value() record.Value {
	return record.List(record.Text(p.node), record.List(p.rows...), record.List(p.picks...), listOf(p.keys))
}

func parkingOf(v record.Value) *parking {
	parts := v.List()
	return &parking{node: parts[0].Text(), rows: parts[1].List(), picks: parts[2].List(), keys: textsOf(parts[3])}
}

// verdict is what has released the record, for a worker.
func (p *parking) verdict() record.Value {
	return record.List(record.Text(p.late), listBy(p.keys, func(key string) record.Value {
		return record.List(record.Bytes(p.answers[key].Data), record.Text(p.answers[key].Fail))
	}))
}

func (p *parking) takeVerdict(v record.Value) {
	p.late, p.answers = v.List()[0].Text(), map[string]ledger.Member{}
	for i, answer := range v.List()[1].List() {
		p.answers[p.keys[i]] = ledger.Member{Data: bytesOf(answer.List()[0]), Fail: answer.List()[1].Text()}
	}
}

const parkingVersion = 1

// stored returns the ledger's form. It has all that a failure would, since the record may yet fail.
func (p *parking) stored(read ledger.Failure) ledger.Parked {
	return ledger.Parked{Node: p.node, Keys: p.keys, Record: pack(number(parkingVersion), p.value(), readValue(read))}
}

func parseParking(r ledger.Released) (*parking, ledger.Failure, error) {
	parts, err := unpack(r.Record, 3)
	if err != nil || parts[0].Int() != parkingVersion {
		return nil, ledger.Failure{}, errors.New("a waiting record is damaged, or was stored by a newer tranche; upgrade to go on")
	}
	p := parkingOf(parts[1])
	p.late = r.Late
	return p, readOf(parts[2]), nil
}
