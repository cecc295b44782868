//go:build unix

package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

func TestAWorkbooksFailedRecordsKeepTheirTypes(t *testing.T) {
	f, book := newFolder(t), excelize.NewFile()
	at := time.Date(2025, 4, 3, 14, 30, 0, 0, time.UTC)
	for cell, row := range map[string][]any{"A1": {"n", "at"}, "A2": {1, at}, "A3": {-2, at}, "A5": {"three", at}} {
		f.must(book.SetSheetRow("Sheet1", cell, &row))
	}
	f.must(book.SaveAs(f.path("in.xlsx")))
	f.write("job.yaml", `name: book
steps:
  - name: load
    read: {file: {path: in.xlsx, types: {n: int}}}
    max_failed: 2
    process:
      - check: n > 0
      - set: {at: at + duration("1h")}
    write: {file: {path: out.csv}}
`)
	f.exits(0, "run", "job.yaml", "--id", "book")
	failures := f.exits(0, "failures", "book")
	if !strings.Contains(failures, `"line":3`) || !strings.Contains(failures, `"line":5`) {
		t.Error(failures)
	}
	f.write("fixed.jsonl", strings.NewReplacer(`"n":-2`, `"n":2`, `[\"three\"`, "[3").Replace(failures))
	f.exits(0, "redrive", "book", "--from", "fixed.jsonl")
	f.same(f.read("out.redrive-1.csv"), "n,at\n2,2025-04-03T15:30:00Z\n3,2025-04-03T15:30:00Z\n")
}
