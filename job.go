package tranche

import (
	"cmp"
	"context"
	"time"

	"github.com/tranche/tranche/internal/engine"
	"github.com/tranche/tranche/internal/flow"
)

// Job is a named list of steps, which run in order. It holds no state of its
// own: one Job may serve many runs at once.
type Job struct {
	Name  string
	Steps []Step
	// Version, if set, names this definition of the job. A job whose sources are
	// all a [Digester] then does not run again on the input of a completed run
	// with the same version and parameters.
	Version string
	// RunID, if set, names a new run. It may call [RunOf], which has no id yet.
	RunID func(ctx context.Context) (string, error)
	// File is the job file that the job came from, if any. Reports repeat it.
	File string
}

func (j Job) erased() flow.Job {
	job := flow.Job{Name: j.Name, Version: j.Version, File: j.File, RunID: j.RunID}
	for _, step := range j.Steps {
		job.Steps = append(job.Steps, step.plan)
	}
	return job
}

// Step is one part of a job. [Flow.Step] makes it.
type Step struct{ plan *engine.Plan }

// StepOption changes how a step runs. Any of them may change between attempts.
type StepOption struct{ apply func(*engine.Plan) }

// Chunk sets how many records are committed together. The default is 1,000,
// or as many as a pace lets through in five seconds where each record is a call of its own.
func Chunk(records int) StepOption {
	return StepOption{func(p *engine.Plan) { p.Chunk = cmp.Or(records, -1) }}
}

// Workers sets how many chunks are worked on at once. The default is the number of CPUs.
func Workers(n int) StepOption { return StepOption{func(p *engine.Plan) { p.Workers = n }} }

// MaxFailed tolerates n failed records, or any number if n is negative. The
// default is 0. The next failure stops the step at that record: all before it is
// committed, nothing after it is written, and the next attempt reads it again.
func MaxFailed(n int) StepOption {
	return StepOption{func(p *engine.Plan) { p.Budget = engine.Budget{Records: int64(n)} }}
}

// MaxFailedPercent is [MaxFailed] as a share of the records read. It is judged
// from the 1,000th record on, and at the end.
func MaxFailedPercent(percent float64) StepOption {
	return StepOption{func(p *engine.Plan) { p.Budget = engine.Budget{Percent: percent, Share: true} }}
}

// Retry sets how often work that ends in a [Transient] error is tried in all. The
// wait starts at backoff and doubles up to maxBackoff, less up to half at random.
// The default is 5 attempts, 200 ms and 30 s.
func Retry(attempts int, backoff, maxBackoff time.Duration) StepOption {
	return StepOption{func(p *engine.Plan) {
		p.Retry = engine.Retry{Attempts: attempts, Backoff: backoff, MaxBackoff: maxBackoff}
	}}
}

var defaults = []StepOption{Retry(5, 200*time.Millisecond, 30*time.Second)}
