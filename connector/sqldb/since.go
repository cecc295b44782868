package sqldb

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/database"
	"github.com/tranche/tranche/record"
)

// markName leaves out the query's text, so that adding a column to it does not export all again.
func (q *selection) markName() string { return digest(q.DB.String(), q.Table, q.Since, q.fixedArgs()) }

// chooseWindow fixes which values of the Since column this run reads: those
// past the mark, up to the largest that there is now.
func (q *selection) chooseWindow(ctx context.Context) error {
	if q.Since == "" {
		return nil
	}
	if err := q.findSince(ctx); err != nil {
		return err
	}
	log, column := tranche.RunOf(ctx).Log, q.since
	var low record.Value
	if mark, err := q.notes.Mark(ctx, q.markName()); err != nil {
		return err
	} else if mark == nil {
		log.Info("there is no mark yet, so all rows are read", "since", q.Since)
	} else if err := low.UnmarshalBinary(mark); err != nil {
		return err
	}
	b := q.from("SELECT 1")
	b.Text(" AND ", column, " IS NULL")
	if null, err := q.first(ctx, b); err != nil {
		return err
	} else if null != nil {
		log.Warn("there are rows in which this column is null, and only a run without a mark reads them", "since", q.Since)
	}
	b = q.from("SELECT " + column)
	if b.Text(" AND ", column); low.IsNull() {
		b.Text(" IS NOT NULL")
	} else {
		b.Text(" > ")
		b.Value(low)
	}
	b.Text(" ORDER BY ", column, " DESC")
	largest, err := q.first(ctx, b)
	q.plan.Window = marshal(low, append(largest, low)[0])
	return err
}

// findSince learns the result's columns, and how to compare the Since column.
func (q *selection) findSince(ctx context.Context) error {
	if err := q.probe(ctx); err != nil || q.Since == "" {
		return err
	}
	places, err := q.ordering("since", []string{q.Since})
	if err == nil {
		column := q.columns[places[0]]
		q.since = fmt.Sprintf(cmp.Or(column.Order, "%s"), q.syntax.Name(column.Name))
	}
	return err
}

// window returns null for a bound that there is not.
func (q *selection) window() (low, high record.Value) {
	if bounds, _ := unmarshal(q.plan.Window); len(bounds) == 2 {
		return bounds[0], bounds[1]
	}
	return low, high
}

func (q *selection) limitToWindow(b *database.Builder) {
	column := q.since
	low, high := q.window()
	switch {
	case !low.IsNull():
		b.Text(" AND ", column, " > ")
		b.Value(low)
		b.Text(" AND (")
	case !high.IsNull():
		b.Text(" AND (", column, " IS NULL OR ")
	default:
		return
	}
	b.Text(column, " <= ")
	b.Value(high)
	b.Text(")")
}

func (q *selection) moveMark(ctx context.Context) error {
	_, high := q.window()
	if high.IsNull() {
		return nil
	}
	mark, _ := high.MarshalBinary() // it never fails
	return q.notes.MoveMark(ctx, q.markName(), mark)
}
