package tranche

import (
	"time"

	"github.com/tranche/tranche/internal/flow"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/record"
)

// Status is where a run or a step stands.
type Status string

// The statuses. Later versions may add more.
const (
	// Pending is a step that has not begun.
	Pending Status = "pending"
	Running Status = "running"
	Stopped Status = "stopped"
	// Interrupted means that the process died.
	Interrupted Status = "interrupted"
	Failed      Status = "failed"
	Completed   Status = "completed"
	Abandoned   Status = "abandoned"
)

// Counts accounts for source records: Read is always the sum of the others.
type Counts struct {
	Read     int64 `json:"read"`
	Written  int64 `json:"written"`
	Filtered int64 `json:"filtered"`
	Failed   int64 `json:"failed"`
	Waiting  int64 `json:"waiting"`
}

// Report is a run as of its last checkpoint.
type Report struct {
	ID     string `json:"id"`
	Job    string `json:"job"`
	Status Status `json:"status"`
	Error  string `json:"error,omitempty"`
	// Params has the password of any URL masked.
	Params   map[string]string `json:"params"`
	Attempts int               `json:"attempts"`
	// Counts are the sums over the steps.
	Counts
	Steps   []StepReport `json:"steps"`
	Started time.Time    `json:"started"`
	// Ended is the end of the last attempt, or zero if that has not ended.
	Ended time.Time `json:"ended,omitzero"`
	// File is the job's [Job.File], and Dir the working directory, in the last attempt.
	File string `json:"job_file,omitempty"`
	Dir  string `json:"work_dir,omitempty"`
	// Unchanged is set if the call that returned the report found nothing to do.
	Unchanged bool `json:"-"`
}

// StepReport is one step of a [Report].
type StepReport struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Error  string `json:"error,omitempty"`
	Counts
	// Totals is never nil.
	Totals *record.Record `json:"totals"`
}

func reportOf(run ledger.Run) Report {
	report := Report{
		ID: run.ID, Job: run.Job, Status: Status(run.Status), Error: run.Error, Params: run.Params, Attempts: run.Attempts,
		Started: run.Started, Ended: run.Ended, File: run.JobFile, Dir: run.WorkDir,
	}
	var sum ledger.Counts
	for _, step := range run.Steps {
		sum.Add(step.Counts)
		report.Steps = append(report.Steps, StepReport{step.Name, Status(step.Status), step.Error, Counts(step.Counts), new(record.Record)})
	}
	report.Counts = Counts(sum)
	return report
}

func reportOutcome(out flow.Outcome, err error) (Report, error) {
	report := reportOf(out.Run)
	report.Unchanged = out.Old
	return report, err
}

// Progress is a running step as of a checkpoint.
type Progress struct {
	Run, Step string
	Counts
	// Share is how much of the input lies behind, from 0 to 1. It is 0 if that is not known.
	Share float64
}
