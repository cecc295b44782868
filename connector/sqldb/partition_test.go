//go:build unix

package sqldb_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/connector/file"
	"github.com/tranche/tranche/connector/sqldb"
)

// exported returns the file that a new run makes of a source, and how many partitions it had.
func (f *fixture) exported(source tranche.Source[rec], opts ...tranche.StepOption) (string, int) {
	f.Helper()
	path := filepath.Join(f.TempDir(), "out.jsonl")
	report, err := f.run(job(tranche.From(source).To("out", file.Write[rec](path)), append(opts, tranche.Chunk(2))...))
	f.must(err)
	text, err := os.ReadFile(path)
	f.must(err)
	return string(text), report.Steps[0].Partitions
}

func TestPartitionsByKey(t *testing.T) {
	onEach(t, func(f *fixture) {
		f.exec("CREATE TABLE t (shelf varchar(9), n int, name varchar(9))")
		if text, parts := f.exported(sqldb.Table[rec](f.db, "t", sqldb.Key("n")), tranche.Partitions(3)); text != "" || parts != 1 {
			f.Fatalf("an empty table gives %q in %d parts", text, parts)
		}
		for i, name := range []string{"b", "A", "é", "C", "10", "9", "z z"} {
			f.exec(fmt.Sprintf("INSERT INTO t VALUES ('%c', %d, '%s')", 'a'+i%2, 20-3*i, name))
		}
		for _, key := range [][]string{{"n"}, {"name"}, {"shelf", "n"}} {
			source := sqldb.Table[rec](f.db, "t", sqldb.Key(key...))
			want, _ := f.exported(source)
			for _, n := range []int{1, 3, 9} {
				if got, parts := f.exported(source, tranche.Partitions(n)); got != want || parts != min(n, 7) {
					f.Fatalf("by %v, %d parts of %d give\n%swant\n%s", key, parts, n, got, want)
				}
			}
		}
		f.refuses(job(tranche.From(sqldb.Table[rec](f.db, "t")), tranche.Partitions(2)), "give it a key")
	})
}

func TestPartitionsShareOneWindow(t *testing.T) {
	onEach(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int, v int)", "INSERT INTO t VALUES (1, 3), (2, 1), (3, 2)")
		j := job(tranche.From(sqldb.Table[rec](f.db, "t", sqldb.Key("id"), sqldb.Since("v"))), tranche.Partitions(2))
		f.completes(j, 3, 0)
		f.completes(j, 0, 0)
		f.exec("INSERT INTO t VALUES (0, 5), (9, 4)")
		f.completes(j, 2, 0)
		f.completes(j, 0, 0)
	})
}
