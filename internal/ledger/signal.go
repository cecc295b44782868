package ledger

import (
	"context"
	"database/sql"
	"fmt"
)

// Heard is what became of some signals.
type Heard struct {
	// Repeated are for keys that had one, and Ignored came too late or are for no member.
	Recorded, Repeated, Ignored int
	// Batch is as the signals left it, and Run the status of the run. Either may be missing.
	Batch *Batch
	Run   Status
}

// fate is what becomes of one signal. If it is for both a batch and a run, the better one counts.
type fate uint8

const (
	ignored fate = iota
	repeated
	recorded
)

// Signal records signals for the batch and the run that have this id. The first for each key wins.
func (s *Store) Signal(ctx context.Context, id string, signals []Member) (heard Heard, err error) {
	fates := make([]fate, len(signals))
	err = s.write(ctx, "signal", func(tx *sql.Tx) (err error) {
		clear(fates)
		if heard.Run, err = s.signalRun(ctx, tx, id, signals, fates); err != nil {
			return err
		}
		heard.Batch, err = s.inBatch(ctx, tx, id, func(b *Batch) error { return s.signalBatch(ctx, tx, b, signals, fates) })
		return err
	})
	if err != nil {
		return Heard{}, err
	}
	if heard.Batch == nil && heard.Run == "" {
		return heard, fmt.Errorf("%s: %w, and %w", id, ErrNoRun, ErrNoBatch)
	}
	for _, f := range fates {
		*[]*int{ignored: &heard.Ignored, repeated: &heard.Repeated, recorded: &heard.Recorded}[f]++
	}
	return heard, nil
}

// signalBatch takes the signals one by one, so that a list ends a batch where single ones would have.
func (s *Store) signalBatch(ctx context.Context, tx *sql.Tx, b *Batch, signals []Member, fates []fate) error {
	known, err := s.known(ctx, tx, b.Seq, keysOf(signals))
	if err != nil {
		return err
	}
	var news []Member
	replace := false
	for i, signal := range signals {
		signalled, member := known[signal.Key]
		if signalled {
			fates[i] = max(fates[i], repeated)
		}
		if signalled || b.Status != Opened || b.whole() || b.Sealed && !member {
			continue
		}
		fates[i], known[signal.Key], news, replace = recorded, true, append(news, signal), replace || member
		if !member {
			b.Members++
		}
		if signal.Fail == "" {
			b.Succeeded++
		} else {
			b.Failed++
		}
	}
	return s.putMembers(ctx, tx, b.Seq, news, replace)
}

// signalRun locks the run's row as a checkpoint does, so of a record and its signal, the later sees the earlier.
// A completed run keeps signals too, for a redrive.
func (s *Store) signalRun(ctx context.Context, tx *sql.Tx, id string, signals []Member, fates []fate) (status Status, _ error) {
	var run int64
	_, err := collect(ctx, tx, func(rows *sql.Rows) (none struct{}, _ error) { return none, rows.Scan(&run, &status) },
		`UPDATE tranche_runs SET epoch = epoch WHERE id = $1 RETURNING seq, status`, asText(id))
	if status == "" || status == Abandoned || err != nil {
		return status, err
	}
	// A signal that comes after the timeout must not count just because nobody has looked meanwhile.
	awaits, err := s.expire(ctx, tx, run)
	if err != nil {
		return status, err
	}
	known, err := s.known(ctx, tx, -run, keysOf(signals))
	if err != nil {
		return status, err
	}
	var news []Member
	for i, signal := range signals {
		if fates[i] = repeated; !known[signal.Key] {
			fates[i], known[signal.Key], news = recorded, true, append(news, signal)
		}
	}
	if err := s.putMembers(ctx, tx, -run, news, false); err != nil {
		return status, err
	}
	return status, s.releaseKeys(ctx, tx, awaits, keysOf(news))
}
