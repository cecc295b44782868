package ledger

import (
	"context"
	"database/sql"
)

// Parked is a record that begins to wait.
type Parked struct {
	Node string
	// Keys are distinct, and there is at least one.
	Keys   []string
	Record []byte
}

// Released is a waiting record whose turn has come.
type Released struct {
	Record []byte
	// Signals has one for each of its keys, in order.
	Signals []Member
	// Late, unless it is empty, is a key that was not signalled in time.
	Late string
}

// noteWaiting parks a commit's records, and forgets those that it has taken on.
func (a *Attempt) noteWaiting(ctx context.Context, tx *sql.Tx, c Commit) error {
	if len(c.Parked)+len(c.Taken) == 0 {
		return nil
	}
	// The checkpoint has moved already if the reply to an earlier try was lost.
	done, err := collect(ctx, tx, scanOne[int64], `SELECT records FROM tranche_checkpoints WHERE `+ofPass+` AND records = $5`, a.passArgs(c.Pass, c.Records)...)
	if len(done) > 0 || err != nil {
		return err
	}
	awaits, err := selectAwaits(ctx, tx, a.Run.Seq)
	for i := 0; i < len(awaits) && err == nil; i++ {
		w := &awaits[i]
		if w.Pass != c.Pass {
			continue
		}
		if err = a.store.park(ctx, tx, w, c.Parked); err == nil {
			err = a.store.unpark(ctx, tx, w, c.Taken[w.Node])
		}
		if err == nil {
			err = w.save(ctx, tx)
		}
	}
	return err
}

func (s *Store) park(ctx context.Context, tx *sql.Tx, w *Await, all []Parked) error {
	number, sub, count := Column{Name: "number"}, Column{Name: "sub"}, Column{Name: "keys"}
	keys, records := Column{Name: "key"}, Column{Name: "record"}
	before, now := w.parked, s.now(ctx)
	for _, p := range all {
		if p.Node != w.Node {
			continue
		}
		w.parked++
		for i, key := range p.Keys {
			number.Ints, sub.Ints, count.Ints = append(number.Ints, w.parked), append(sub.Ints, int64(i)), append(count.Ints, int64(len(p.Keys)))
			keys.Bytes, records.Bytes, p.Record = append(keys.Bytes, []byte(key)), append(records.Bytes, p.Record), nil
		}
	}
	if w.parked == before {
		return nil
	}
	if w.oldest == 0 {
		w.oldest = now
	}
	table, args := s.dialect.Rows([]any{w.seq, w.run, now}, number, sub, count, keys, records)
	_, err := tx.ExecContext(ctx, `INSERT INTO tranche_parked (await, run, since, number, sub, keys, key, record)
		SELECT $1, $2, $3, k.number, k.sub, k.keys, k.key, k.record FROM `+table, args...)
	if err != nil {
		return err
	}
	early, err := collect(ctx, tx, scanOne[string], `SELECT key FROM tranche_members WHERE batch = $1 ORDER BY key LIMIT 1`, -w.run)
	if len(early) == 0 {
		return err
	}
	return w.release(ctx, tx, `SELECT 0 AS n, number, `+s.noKey()+` AS late FROM tranche_parked p
		WHERE await = $1 AND number > $3 AND sub = 0 AND `+unsignalled+` IS NULL`, before)
}

// ofTurns selects the rows p of the records r whose turns at the await $1 lie after $2 and up to $3.
func (s *Store) ofTurns(joins string) string {
	return ` FROM tranche_released r` + s.dialect.Probe("tranche_parked", "p", "p.await = r.await AND p.number = r.number", false) + joins +
		` WHERE r.await = $1 AND r.turn > $2 AND r.turn <= $3`
}

func (s *Store) unpark(ctx context.Context, tx *sql.Tx, w *Await, n int64) error {
	if n == 0 {
		return nil
	}
	w.Taken += n
	_, err := tx.ExecContext(ctx, `DELETE FROM tranche_parked WHERE `+s.dialect.Among(`SELECT p.rowid`+s.ofTurns("")), w.seq, w.Taken-n, w.Taken)
	if err == nil {
		_, err = tx.ExecContext(ctx, `DELETE FROM tranche_released WHERE await = $1 AND turn > $2 AND turn <= $3`, w.seq, w.Taken-n, w.Taken)
	}
	return err
}

// Released returns the records of the turns after one. It gives fewer than limit if they are large, and the same ones each time.
func (s *Store) Released(ctx context.Context, w Await, after int64, limit int) (page []Released, err error) {
	query := `SELECT p.sub, r.late, p.record, p.key, m.data, m.fail` +
		s.ofTurns(s.dialect.Probe("tranche_members", "m", "m.batch = $4 AND m.key = p.key", true)) + ` ORDER BY r.turn, p.sub`
	err = s.read(ctx, func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, query, w.seq, after, after+int64(limit), -w.run)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		page = make([]Released, 0, limit)
		var sub int64
		var late, fail, record []byte
		var signal Member
		for size := 0; rows.Next(); size += len(record) + len(signal.Data) {
			if err := rows.Scan(&sub, &late, &record, &signal.Key, &signal.Data, &fail); err != nil {
				return err
			}
			if sub == 0 && size >= pageBytes {
				break
			}
			if signal.Fail = string(fail); sub == 0 {
				page = append(page, Released{Record: record, Late: string(late)})
			}
			// What is signalled after the timeout must not change where a page ends.
			if late != nil {
				signal.Data, signal.Fail = nil, ""
			}
			page[len(page)-1].Signals = append(page[len(page)-1].Signals, signal)
		}
		return rows.Err()
	})
	return page, err
}
