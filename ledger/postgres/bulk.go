package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tranche/tranche/internal/ledger"
)

var bulk = ledger.Bulk{
	Rows: func(args []any, columns ...ledger.Column) (string, []any) {
		var arrays, names []string
		for _, c := range columns {
			kind, values := "bytea", any(pgtype.FlatArray[[]byte](c.Bytes))
			if c.Ints != nil {
				kind, values = "bigint", pgtype.FlatArray[int64](c.Ints)
			}
			args, names = append(args, values), append(names, c.Name)
			arrays = append(arrays, fmt.Sprintf("$%d::%s[]", len(args), kind))
		}
		return fmt.Sprintf("unnest(%s) WITH ORDINALITY AS k(%s, n)", strings.Join(arrays, ", "), strings.Join(names, ", ")), args
	},
	// OFFSET keeps the planner from making another kind of join of it.
	Probe: func(table, alias, on string) string {
		return fmt.Sprintf(" CROSS JOIN LATERAL (SELECT ctid AS rowid, * FROM %s %s WHERE %s OFFSET 0) %[2]s", table, alias, on)
	},
	Among: func(query string) string { return "ctid = ANY (ARRAY (" + query + "))" },
}
