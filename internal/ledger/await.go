package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// Await is one await stage in one pass. Its records are numbered as they are parked, and
// each gets a turn, once, when its last key is signalled or its time is up.
type Await struct {
	Pass Pass
	Node string
	// Released is the last turn that has been given, and Taken the last that the checkpoint has passed.
	Released, Taken int64

	seq, run                         int64
	timeout, parked, expired, oldest int64
}

// Waiting counts the records that the checkpoint has not passed.
func (w *Await) Waiting() int64 { return w.parked - w.Taken }

func (w *Await) overdue(now int64) bool {
	return w.timeout > 0 && w.oldest > 0 && w.oldest+w.timeout <= now
}

func selectAwaits(ctx context.Context, tx *sql.Tx, run int64) ([]Await, error) {
	return collect(ctx, tx, func(rows *sql.Rows) (w Await, err error) {
		err = rows.Scan(&w.seq, &w.run, &w.Pass.Step, &w.Pass.Part, &w.Pass.Number, &w.Node, &w.timeout, &w.parked, &w.expired, &w.oldest, &w.Released, &w.Taken)
		return w, err
	}, `SELECT seq, run, step, part, pass, node, timeout, parked, expired, oldest, released, taken FROM tranche_awaits WHERE run = $1 ORDER BY seq`, run)
}

func (w *Await) save(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE tranche_awaits SET parked = $2, expired = $3, oldest = $4, released = $5, taken = $6 WHERE seq = $1`,
		w.seq, w.parked, w.expired, w.oldest, w.Released, w.Taken)
	return err
}

// SetTimeout makes a pass's await stage known. The timeout holds for the records that wait there already, too.
func (a *Attempt) SetTimeout(ctx context.Context, p Pass, node string, timeout time.Duration) error {
	return a.write(ctx, "await", func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO tranche_awaits (run, step, part, pass, node, timeout) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (run, step, part, pass, node) DO UPDATE SET timeout = excluded.timeout`,
			a.passArgs(p, node, (timeout+time.Millisecond-1).Milliseconds())...)
		return err
	})
}

// Awaits returns a run's await stages. It first releases the records whose time is up.
func (s *Store) Awaits(ctx context.Context, run Run) (awaits []Await, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		awaits, err = selectAwaits(ctx, tx, run.Seq)
		return err
	})
	if now := s.now(ctx); err != nil || !slices.ContainsFunc(awaits, func(w Await) bool { return w.overdue(now) }) {
		return awaits, err
	}
	err = s.write(ctx, "timeout", func(tx *sql.Tx) (err error) {
		if _, err = tx.ExecContext(ctx, `UPDATE tranche_runs SET epoch = epoch WHERE seq = $1`, run.Seq); err == nil {
			awaits, err = s.expire(ctx, tx, run.Seq)
		}
		return err
	})
	return awaits, err
}

// unsignalled selects the first key that the record p still waits for, or null.
const unsignalled = `(SELECT q.key FROM tranche_parked q WHERE q.await = p.await AND q.number = p.number
	AND (SELECT 1 FROM tranche_members m WHERE m.batch = -q.run AND m.key = q.key) IS NULL ORDER BY q.sub LIMIT 1)`

// release gives turns to the records that a query selects, as number and late, in the order of its column n and then of their numbers.
// The query's first value is the await, and args are those from the third on.
func (w *Await) release(ctx context.Context, tx *sql.Tx, query string, args ...any) error {
	result, err := tx.ExecContext(ctx, `INSERT INTO tranche_released (await, turn, number, late)
		SELECT $1, $2 + row_number() OVER (ORDER BY n, number), number, late FROM (`+query+`) chosen`, append([]any{w.seq, w.Released}, args...)...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	w.Released += n
	return err
}

func (s *Store) noKey() string { return fmt.Sprintf("CAST(NULL AS %s)", s.dialect.Bytes) }

// expire releases a run's records whose time is up, and returns its awaits. The run's row must be locked.
func (s *Store) expire(ctx context.Context, tx *sql.Tx, run int64) ([]Await, error) {
	awaits, err := selectAwaits(ctx, tx, run)
	now := s.now(ctx)
	for i := 0; i < len(awaits) && err == nil; i++ {
		if awaits[i].overdue(now) {
			err = awaits[i].expire(ctx, tx, now)
		}
	}
	return awaits, err
}

func (w *Await) expire(ctx context.Context, tx *sql.Tx, now int64) error {
	from, spared := w.expired, w.parked+1
	w.oldest = 0
	_, err := collect(ctx, tx, func(rows *sql.Rows) (none struct{}, _ error) { return none, rows.Scan(&spared, &w.oldest) },
		`SELECT number, since FROM tranche_parked WHERE await = $1 AND number > $2 AND since > $3 ORDER BY number LIMIT 1`, w.seq, from, now-w.timeout)
	if w.expired = spared - 1; err == nil {
		err = w.release(ctx, tx, `SELECT * FROM (SELECT 0 AS n, number, `+unsignalled+` AS late FROM tranche_parked p
			WHERE await = $1 AND number > $3 AND number <= $4 AND sub = 0) p WHERE late IS NOT NULL`, from, w.expired)
	}
	if err != nil {
		return err
	}
	return w.save(ctx, tx)
}

// releaseKeys releases the records that waited for no other keys than these, which have just been signalled.
func (s *Store) releaseKeys(ctx context.Context, tx *sql.Tx, w *Await, keys Column) error {
	if w.Released == w.parked {
		return nil
	}
	table, args := s.dialect.Rows([]any{nil, nil, w.run, w.expired}, keys)
	err := w.release(ctx, tx, `SELECT n, number, `+s.noKey()+` AS late FROM (SELECT max(k.n) AS n, p.await, p.number, max(p.keys) AS keys
		FROM `+table+s.dialect.Probe("tranche_parked", "p", "p.run = $3 AND p.key = k.key", false)+`
		WHERE p.await + 0 = $1 AND p.number + 0 > $4 GROUP BY p.await, p.number) p
		WHERE CASE WHEN keys > 1 THEN `+unsignalled+` END IS NULL`, args[2:]...)
	if err != nil {
		return err
	}
	return w.save(ctx, tx)
}

// Missing returns a page of the keys that a run's records wait for, in byte order. Only an empty page is the end.
func (s *Store) Missing(ctx context.Context, run Run, after string, limit int) (keys []string, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		keys, err = collect(ctx, tx, scanOne[string], `SELECT key FROM tranche_parked p WHERE run = $1 AND key > $2
			AND (SELECT 1 FROM tranche_members m WHERE m.batch = -p.run AND m.key = p.key) IS NULL
			AND number > (SELECT expired FROM tranche_awaits WHERE seq = p.await) ORDER BY key LIMIT $3`, run.Seq, afterKey(after), limit)
		return err
	})
	return slices.Compact(keys), err
}

// dropWaiting deletes a run's waiting records and its signals.
func dropWaiting(ctx context.Context, tx *sql.Tx, run int64) error {
	for _, statement := range []string{
		`DELETE FROM tranche_released WHERE await IN (SELECT seq FROM tranche_awaits WHERE run = $1)`,
		`DELETE FROM tranche_parked WHERE run = $1`,
		`DELETE FROM tranche_members WHERE batch = 0 - CAST($1 AS BIGINT)`,
		`DELETE FROM tranche_awaits WHERE run = $1`,
	} {
		if _, err := tx.ExecContext(ctx, statement, run); err != nil {
			return err
		}
	}
	return nil
}
