package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
)

// Redrive chooses the failed records that a new pass reads.
type Redrive struct {
	// Edits yields the chosen failures, each with its step, its place and its
	// new Fields or Raw. If it is nil, all are chosen as they are. It may be run more than once.
	Edits iter.Seq2[Failure, error]
	// Merge returns an edit as it is stored, given the failure that it replaces.
	Merge func(edit, was Failure) (Failure, error)
}

// begin stores the edits with the choice, so that a redrive that is cut off
// goes on without the file that they came from.
func (r *Redrive) begin(ctx context.Context, tx *sql.Tx, run Run) error {
	number := run.Redrive + 1
	if _, err := tx.ExecContext(ctx, `UPDATE tranche_runs SET redrive = $2 WHERE seq = $1`, run.Seq, number); err != nil {
		return err
	}
	// A record that a signal has failed must be able to wait for a new one.
	if _, err := tx.ExecContext(ctx, `DELETE FROM tranche_members WHERE batch = $1 AND fail IS NOT NULL`, -run.Seq); err != nil {
		return err
	}
	if r.Edits == nil {
		_, err := tx.ExecContext(ctx, `UPDATE tranche_failures SET redrive = $2 WHERE run = $1`, run.Seq, number)
		return err
	}
	for f, err := range r.Edits {
		if err != nil {
			return err
		}
		const unchosen = ` WHERE run = $1 AND step = $2 AND part = $3 AND place = $4 AND redrive <> $5`
		args := []any{run.Seq, f.Step, f.Place.Part, f.Place.Record, number}
		was, err := collect(ctx, tx, scanFailure, `SELECT `+failureColumns+` FROM tranche_failures`+unchosen, args...)
		if err == nil && len(was) == 0 {
			err = &UnknownFailure{f}
		}
		if err == nil {
			f, err = r.Merge(f, was[0])
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE tranche_failures SET redrive = $5, fields = $6, raw = $7,
				seed = CASE WHEN fields = $6 THEN seed END`+unchosen, append(args, f.Fields, f.Raw)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// UnknownFailure is an edit of a record that is not failed, or was edited already.
type UnknownFailure struct{ Edit Failure }

func (e *UnknownFailure) Error() string {
	return fmt.Sprintf("record %d of step %s is not failed, or is given twice", e.Edit.Place.Record+1, e.Edit.Step)
}
