package ledger

import (
	"context"
	"database/sql"
	"strconv"
)

// Notice is word of an ending that has not been delivered yet.
type Notice struct {
	// ID is the same in every delivery of this notice.
	ID     string
	Name   string
	Report []byte
}

func (a *Attempt) post(ctx context.Context, tx *sql.Tx, ended Run, e Ending) error {
	if len(e.Notices) == 0 {
		return nil
	}
	report, err := e.Report(ended)
	if err != nil {
		return err
	}
	for place, name := range e.Notices {
		_, err := tx.ExecContext(ctx, `INSERT INTO tranche_outbox (id, run, epoch, place, name, report)
			VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO NOTHING`,
			a.Key("ending", strconv.FormatInt(a.Run.Epoch, 10), name), a.Run.Seq, a.Run.Epoch, place, name, string(report))
		if err != nil {
			return err
		}
	}
	return nil
}

// Notices returns the undelivered notices of a job's runs, oldest first.
func (s *Store) Notices(ctx context.Context, job string) (notices []Notice, err error) {
	scan := func(rows *sql.Rows) (n Notice, err error) {
		err = rows.Scan(&n.ID, &n.Name, &n.Report)
		return n, err
	}
	err = s.read(ctx, func(tx *sql.Tx) error {
		notices, err = collect(ctx, tx, scan, `SELECT id, name, report FROM tranche_outbox o
			WHERE (SELECT job FROM tranche_runs WHERE seq = o.run) = $1 ORDER BY run, epoch, place`, job)
		return err
	})
	return notices, err
}

// Delivered takes a notice out of the outbox.
func (s *Store) Delivered(ctx context.Context, n Notice) error {
	return s.write(ctx, "delivered", func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM tranche_outbox WHERE id = $1`, n.ID)
		return err
	})
}
