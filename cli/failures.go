package cli

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/format/csv"
	"github.com/tranche/tranche/record"
)

func (a *app) failuresCommand() *cobra.Command {
	var as string
	cmd := a.runIDCommand("failures", "Print a run's failed records, in source order", func(ctx context.Context, e *tranche.Engine, run tranche.Report) (err error) {
		show := printJSON[tranche.Failure]
		if as == "csv" {
			if show, err = failuresAsCSV(a.stdout); err != nil {
				return err
			}
		}
		return printAll(a.stdout, e.Failures(ctx, run.ID, tranche.FailureQuery{}), show)
	})
	cmd.Flags().StringVar(&as, "format", "jsonl", "`jsonl`, or csv for a spreadsheet")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"jsonl", "csv"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if as != "jsonl" && as != "csv" {
			return usage("--format must be jsonl or csv, not %q", as)
		}
		return nil
	}
	return cmd
}

// failuresAsCSV writes the header.
func failuresAsCSV(out io.Writer) (func(io.Writer, tranche.Failure) error, error) {
	table := csv.Table{Columns: []string{"id", "step", "stage", "file", "line", "error", "record", "raw"}}
	line, err := table.Header()
	if err == nil {
		_, err = out.Write(line)
	}
	encode := table.Encoder()
	var row record.Record
	return func(out io.Writer, f tranche.Failure) (err error) {
		var fields string
		if f.Record != nil {
			fields = f.Record.String()
		}
		for i, cell := range []string{f.ID, f.Step, f.Stage, f.File, strconv.FormatInt(f.Line, 10), f.Error, fields, f.Raw} {
			row.Set(table.Columns[i], record.Text(csv.Inert(strings.ToValidUTF8(cell, "\uFFFD"))))
		}
		if line, err = encode(line[:0], &row); err == nil {
			_, err = out.Write(line)
		}
		return err
	}, err
}
