package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/internal/database"
)

const manyRows = 1242

// These are the server's error numbers. SQLSTATE is too coarse: most of them share HY000, and 23000 has an ambiguous name too.
var (
	rowsFault = []uint16{
		1048, 1263, 1364, // null, or no default
		1062, 1586, manyRows, // a duplicate
		1216, 1217, 1451, 1452, // a foreign key
		1369, 3819, 4025, // a check
		1264, 1265, 1292, 1300, 1366, 1367, 1406, 1411, 1416, 1525, 3140, 3157, 3988, // a value that does not convert or fit
		1365, 1690, // division by zero, overflow
		1526, // no partition for it
		1644, // SIGNAL, as in a trigger, which has the class 45 whatever number it gives
	}
	passing = []uint16{
		1020, 1205, 1213, // a changed row, a lock timeout, a deadlock
		1040, 1203, // too many connections
		1053, 1158, 1159, 1160, 1161, 1317, 1927, 4031, // shutdown, network, killed or idle
		1180, 1412, 1615, // a commit that failed, or a table that changed meanwhile
	}
)

func (dialect) Classify(err error) (core.Class, error) {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case ok && server.Number == manyRows:
		return core.Rejected, fmt.Errorf("another row has one of this row's unique values, or a subquery found several rows (%w)", err)
	case ok && (slices.Contains(rowsFault, server.Number) || string(server.SQLState[:2]) == "45"):
		return core.Rejected, err
	case errors.Is(err, mysql.ErrPktTooLarge):
		return core.Rejected, fmt.Errorf("the row is larger than the server's max_allowed_packet (%w)", err)
	case ok && slices.Contains(passing, server.Number), errors.Is(err, mysql.ErrInvalidConn), database.Broken(err):
		return core.Transient, err
	}
	return core.Fatal, err
}

// Undone asks for the warning that is all the server gives when a rollback leaves rows in a MyISAM table.
func (dialect) Undone(ctx context.Context, c *database.Conn) error {
	const notAllUndone = 1196
	var level, message string
	var code int
	// A prepared statement would clear the warnings.
	if c.SQL.QueryRowContext(ctx, "SHOW WARNINGS").Scan(&level, &code, &message) == nil && code == notAllUndone {
		return errors.New("a table without transactions was changed, and keeps a part of the refused write; change its engine to InnoDB, remove those rows, and run again")
	}
	return nil
}
