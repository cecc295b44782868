package nats

import (
	"context"
	"slices"
	"sync"
	"time"
)

// confirmTime keeps a server that has gone from holding up the end of a step.
const confirmTime = 5 * time.Second

// debts are the acknowledgements that wait for a commit. Those of a link that is lost
// are dropped: the next session finds their messages unacknowledged, and owes them anew.
type debts struct {
	mu sync.Mutex
	// link is nil between sessions, and in a preview.
	link *link
	// settled is the number of the last message that is committed.
	settled uint64
	owed    []debt
	// last is where the link's latest acknowledgement went.
	last string
}

type debt struct {
	sequence uint64
	reply    string
}

func (d *debts) use(l *link) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.link, d.owed, d.last = l, nil, ""
}

func (d *debts) owe(sequence uint64, reply string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if owed := (debt{sequence, reply}); d.link != nil && !d.pay(owed) {
		d.owed = append(d.owed, owed)
	}
}

func (d *debts) settle(sequence uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.settled = max(d.settled, sequence)
	d.owed = slices.DeleteFunc(d.owed, d.pay)
}

// pay acknowledges a message if it is committed, and reports whether it is.
func (d *debts) pay(owed debt) bool {
	if owed.sequence > d.settled {
		return false
	}
	d.last = owed.reply
	_ = d.link.conn.Publish(owed.reply, nil) // the reader learns of a lost link by itself
	return true
}

// confirm repeats the last acknowledgement as a request. A consumer takes them in order.
func (d *debts) confirm() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last == "" {
		return nil
	}
	return d.link.within(context.Background(), confirmTime, func(ctx context.Context) error {
		_, err := d.link.conn.RequestWithContext(ctx, d.last, nil)
		return err
	})
}
