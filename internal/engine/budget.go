package engine

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
)

// ErrTooManyFailed means that a step had more failed records than it tolerates.
var ErrTooManyFailed = errors.New("too many records failed")

// judgedFrom is the record from which a percentage is judged.
const judgedFrom = 1000

// Budget is how many failed records a step tolerates.
type Budget struct {
	// Records is negative for no limit. It does not count if Share is set.
	Records int64
	// Percent of the records read is the limit if Share is set.
	Percent float64
	Share   bool
	// others, if set, has the tally of the step's other partitions, as it was when the pass began.
	others *tally
}

var noBudget = Budget{Records: -1}

func (b Budget) check() error {
	if b.Share && !(b.Percent >= 0 && b.Percent <= 100) {
		return errors.New("a percentage of failed records must be from 0 to 100")
	}
	return nil
}

func (b Budget) String() string {
	if b.Share {
		return fmt.Sprint(b.Percent, "%")
	}
	return fmt.Sprint(b.Records)
}

// tally is what a budget is judged on.
type tally struct{ read, failed int64 }

func (t tally) plus(c *chunk) tally { return t.add(c, len(c.slots), c.failed-int(c.counted.Failed)) }

// upTo is plus for a chunk's first records.
func (t tally) upTo(c *chunk, records int) tally {
	return t.add(c, records, failedIn(c.slots[:records]))
}

func (t tally) add(c *chunk, records, failed int) tally {
	if c.released() || c.spooled() {
		records = 0
	}
	return tally{t.read + int64(records), t.failed + int64(failed)}
}

// exceeded judges a step that is under way.
func (b Budget) exceeded(t tally) bool {
	return (!b.Share || b.whole(t).read >= judgedFrom) && b.exceededAtEnd(t)
}

// whole adds the other partitions to a pass's own tally.
func (b Budget) whole(t tally) tally {
	if b.others == nil {
		return t
	}
	return tally{t.read + b.others.read, t.failed + b.others.failed}
}

func (b Budget) exceededAtEnd(t tally) bool {
	if t = b.whole(t); !b.Share {
		return b.Records >= 0 && t.failed > b.Records
	}
	// In integers, since 0.7% of 1,000 is not 7 in floats.
	const unit = 1e9
	failedHigh, failedLow := bits.Mul64(uint64(t.failed), 100*unit)
	allowedHigh, allowedLow := bits.Mul64(uint64(t.read), uint64(math.Round(b.Percent*unit)))
	return failedHigh > allowedHigh || failedHigh == allowedHigh && failedLow > allowedLow
}

// trip returns the index of the record with which a chunk exceeds the budget, or -1.
func (b Budget) trip(before tally, c *chunk) int {
	if c.spooled() {
		return -1 // the gathering pass is judged at its end
	}
	if worst := before.add(c, 1, c.failed); !b.exceeded(tally{max(worst.read, judgedFrom), worst.failed}) {
		return -1
	}
	for i := range c.slots {
		if before = before.add(c, 1, failedIn(c.slots[i:i+1])); b.exceeded(before) {
			return i
		}
	}
	return -1
}

// overrun says that failures which are already committed exceed the budget.
func (b Budget) overrun(t tally) error {
	t = b.whole(t)
	return fmt.Errorf("%w: %d of %d, and max_failed is %s; raise it to go on, then redrive them", ErrTooManyFailed, t.failed, t.read, b)
}

// verdict is how a chunk ends a step. It is reached first and applied later,
// because a transaction that it rests on may yet be rolled back.
type verdict struct {
	// keep is how many of the chunk's records stay. If halt is set, the next one is read again.
	keep int
	halt bool
	why  error
}

// judge returns nil if the chunk is within the budget. A chunk is never cut
// short of reach, because effects up to there cannot be undone.
func (b Budget) judge(before tally, c *chunk, reach int64) *verdict {
	i := b.trip(before, c)
	switch {
	case i < 0:
		return nil
	case c.start+int64(i) < reach:
		return &verdict{keep: len(c.slots), halt: c.halt != nil, why: b.overrun(before.plus(c))}
	case c.slots[i].failure == nil:
		return &verdict{keep: i + 1, why: b.overrun(before.upTo(c, i+1))}
	}
	advice := "mend this one or raise the limit, and run again"
	if c.released() || b.others != nil {
		advice = "raise the limit to go on, then redrive this one" // its line is not read again, or later partitions rest on it
	}
	return &verdict{keep: i, halt: true, why: fmt.Errorf("%w (max_failed is %s); %s: %s: %s",
		ErrTooManyFailed, b, advice, c.where(i), c.slots[i].failure.message)}
}

func (v *verdict) apply(c *chunk) {
	if c.end = v.why; v.keep == len(c.slots) {
		return
	}
	if c.halt = nil; v.halt {
		c.halt = &c.slots[v.keep]
	}
	c.slots = c.slots[:v.keep]
	c.failed = failedIn(c.slots)
}

func failedIn(slots []slot) (n int) {
	for i := range slots {
		if slots[i].failure != nil {
			n++
		}
	}
	return n
}
