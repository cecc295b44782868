package tranche

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/tranche/tranche/internal/engine"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/record"
)

// PreviewOptions says how much of a job [Preview] shows, and to whom. Any field may be left out.
type PreviewOptions struct {
	Params map[string]string
	// Ledger, if set, is asked how far earlier runs have read. It is not changed.
	Ledger *Ledger
	// Limit, if not 0, is how many records each step reads.
	Limit int64
	// Written is given each record that a sink would get, and Failed each that a
	// stage fails. An error ends the preview.
	Written func(step, sink string, r *record.Record) error
	Failed  func(Failure) error
	Log     *slog.Logger
}

// Preview reads a job's sources and runs its stages, but for the [Effectful]
// ones. It opens no sink and records nothing, so a step cannot see what an
// earlier one would have written, and it goes on past any number of failures.
// The report has the steps that were previewed to their end.
func Preview(ctx context.Context, job Job, opts PreviewOptions) (Report, error) {
	erased := job.erased()
	if err := erased.Check(); err != nil {
		return Report{}, err
	}
	run := ledger.Run{ID: "dry-run", Job: job.Name, Params: opts.Params, Started: time.Now().UTC(), Status: ledger.Failed}
	log := cmp.Or(opts.Log, silent)
	for _, plan := range erased.Steps {
		viewer := engine.Viewer{
			Limit: opts.Limit, Log: log,
			Written: func(sink string, r *record.Record) error {
				if opts.Written == nil {
					return nil
				}
				return opts.Written(plan.Name, sink, r)
			},
			Failed: func(stored ledger.Failure) error {
				f, err := failureOf(stored)
				if err != nil || opts.Failed == nil {
					return err
				}
				return opts.Failed(f)
			},
		}
		scope := &Run{ID: run.ID, Job: run.Job, Started: run.Started, Params: run.Params, Steps: reportOf(run).Steps, Preview: true, Log: log}
		ctx, leave := engine.WithScope(context.WithValue(ctx, runKey{}, scope), ledger.StoreOf(opts.Ledger).Marks(job.Name, plan.Name))
		counts, err := engine.Preview(ctx, plan, viewer)
		leave()
		if err != nil {
			return reportOf(run), fmt.Errorf("step %s: %w", plan.Name, err)
		}
		run.Steps = append(run.Steps, ledger.Step{Name: plan.Name, Status: ledger.Completed, Counts: counts})
	}
	run.Status = ledger.Completed
	return reportOf(run), nil
}
