// Package flow decides which run a request means, and takes that run's steps in order.
package flow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/tranche/tranche/internal/engine"
	"github.com/tranche/tranche/internal/ledger"
)

// Job is the public Job without its types.
type Job struct {
	Name, Version, File string
	RunID               func(ctx context.Context) (string, error)
	Steps               []*engine.Plan
}

// Check reports what keeps the job from running.
func (j Job) Check() error {
	if j.Name == "" || len(j.Steps) == 0 {
		return errors.New("a job needs a name and at least one step")
	}
	var names []string
	for _, step := range j.Steps {
		if step == nil || step.Name == "" || slices.Contains(names, step.Name) {
			return fmt.Errorf("job %s: each step needs a name of its own", j.Name)
		}
		if err := step.Check(); err != nil {
			return fmt.Errorf("job %s, step %s: %w", j.Name, step.Name, err)
		}
		names = append(names, step.Name)
	}
	return nil
}

// Request is a job with all that one call says about how to run it.
type Request struct {
	Store   *ledger.Store
	Job     Job
	Params  map[string]string
	Workers int
	Log     *slog.Logger
	// Scope returns the context in which the job's functions are called for this run.
	// Before there is a run, it is given one without an id.
	Scope func(ctx context.Context, run ledger.Run) context.Context
	// Progress is told of each of a step's checkpoints, with the step's counts.
	Progress func(run, step string, counts ledger.Counts, share float64)
}

func (r *Request) definition() (ledger.Definition, error) {
	def := ledger.Definition{Job: r.Job.Name, Version: r.Job.Version, JobFile: r.Job.File, Params: r.Params}
	for _, step := range r.Job.Steps {
		def.Steps = append(def.Steps, step.Name)
	}
	err := r.Job.Check()
	if err == nil && r.Workers < 0 {
		err = errors.New("the number of workers cannot be negative")
	}
	if err == nil {
		def.WorkDir, err = os.Getwd()
	}
	return def, err
}

// ErrUsage marks a request that cannot be met as it stands. Nothing was changed.
var ErrUsage = errors.New("bad request")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }
func (e usageError) Unwrap() error      { return e.error }

func refuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
