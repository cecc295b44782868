package ledger

// Column is one value for each of many rows, which a statement takes at once.
type Column struct {
	Name string
	// Either Ints or Bytes is set. Nil bytes are null.
	Ints  []int64
	Bytes [][]byte
}

// Bulk is how a database works on many rows in one statement. The tables that it is
// used on go from empty to huge within seconds, so no plan may rest on their statistics.
type Bulk struct {
	// Rows returns the columns as a table k, whose column n counts its rows from 1. Its values follow those in args.
	Rows func(args []any, columns ...Column) (table string, _ []any)
	// Probe returns a join that looks up each row's partners by an index, in the order of both. They have the column rowid.
	Probe func(table, alias, on string) string
	// Among returns a condition that holds for the rows whose rowid a query selects.
	Among func(query string) string
}
