package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"math/bits"
	"slices"
)

const receiptVersion = 1

// receipt is what a store has made of the records that the checkpoint may not
// have passed yet. It is committed with their rows. Stores keep its JSON form.
type receipt struct {
	Version int `json:"v"`
	// Commits counts the pass's transactions, so that a store that has lost some is found out.
	Commits int64 `json:"commits"`
	// Passed is a position that the checkpoint is known to have reached.
	Passed int64 `json:"passed,omitempty"`
	// Taken has a bit for each record from the position From on.
	From    int64     `json:"from"`
	Taken   []byte    `json:"taken"`
	Refused []refusal `json:"refused,omitempty"`
}

type refusal struct {
	At      int64  `json:"at"`
	Node    string `json:"node"`
	Message string `json:"error"`
}

func parseReceipt(data []byte) (r receipt, err error) {
	if len(data) > 0 && (json.Unmarshal(data, &r) != nil || r.Version != receiptVersion) {
		return r, errors.New("the receipt was written by a newer tranche, or was changed; upgrade tranche, or start again with --new")
	}
	return r, nil
}

func (r receipt) marshal() []byte {
	r.Version = receiptVersion
	slices.SortFunc(r.Refused, func(a, b refusal) int { return cmp.Compare(a.At, b.At) })
	data, _ := json.Marshal(r) // numbers, bytes and strings always encode
	return data
}

// next returns the start of the next commit's receipt, without what lies before a durable checkpoint.
func (r receipt) next(position int64) receipt {
	from := max(r.From, position-position%8)
	return receipt{
		Commits: r.Commits + 1,
		From:    from,
		Passed:  max(r.Passed, position),
		Taken:   slices.Clone(r.Taken[min(int64(len(r.Taken)), (from-r.From)/8):]),
		Refused: slices.DeleteFunc(slices.Clone(r.Refused), func(f refusal) bool { return f.At < position }),
	}
}

func (r *receipt) take(position int64) {
	i := position - r.From
	if missing := int(i/8) + 1 - len(r.Taken); missing > 0 {
		r.Taken = append(r.Taken, make([]byte, missing)...)
	}
	r.Taken[i/8] |= 1 << (i % 8)
}

// with returns r with all that another receipt of the pass knows.
func (r receipt) with(other receipt) receipt {
	// What lies before the later start has been passed by the checkpoint.
	sum := r.next(max(r.Passed, other.Passed))
	sum.Commits, other = r.Commits, other.next(sum.Passed)
	for i, bits := range other.Taken {
		for bit := range 8 {
			if position := other.From + int64(8*i+bit); bits&(1<<bit) != 0 && position >= sum.From {
				sum.take(position)
			}
		}
	}
	sum.Refused = union(sum.Refused, other.Refused)
	return sum
}

func union[T comparable](a, b []T) []T {
	has := make(map[T]bool, len(a))
	for _, item := range a {
		has[item] = true
	}
	return append(a, slices.DeleteFunc(b, func(item T) bool { return has[item] })...)
}

// reach returns the position after the last record that the store has taken.
func (r receipt) reach() int64 {
	for i, b := range slices.Backward(r.Taken) {
		if b != 0 {
			return r.From + int64(8*i+bits.Len8(b))
		}
	}
	return 0
}

// recall gives a chunk that is read again the outcomes that it had.
func (r receipt) recall(c *chunk, sinks sinkSet) {
	for position := max(c.start, r.From); position < min(c.after(), r.From+8*int64(len(r.Taken))); position++ {
		if i := position - r.From; r.Taken[i/8]&(1<<(i%8)) != 0 {
			c.slots[position-c.start].taken |= sinks
		}
	}
	for _, f := range r.Refused {
		if c.start <= f.At && f.At < c.after() {
			c.fail(int32(f.At-c.start), note{node: f.Node, message: f.Message})
		}
	}
}
