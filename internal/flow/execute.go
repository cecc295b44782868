package flow

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/internal/engine"
	"github.com/tranche/tranche/internal/ledger"
)

// ErrStopped means that a run stopped at a checkpoint because it was asked to.
var ErrStopped = errors.New("stopped")

// drainTime is how long the open chunks of a stopping run may take.
const drainTime = 30 * time.Second

// execution is one attempt at a run.
type execution struct {
	*Request
	attempt *ledger.Attempt
	// run is the run as its last step left it.
	run  ledger.Run
	stop context.Context
}

// execute takes the run as far as it can go, and records how it ended. The end of ctx asks it to stop.
func (r *Request) execute(ctx context.Context, attempt *ledger.Attempt) (Outcome, error) {
	defer attempt.Close()
	lasting := context.WithoutCancel(ctx)
	work, abort := context.WithCancelCause(lasting)
	defer abort(nil)
	stop, askStop := context.WithCancelCause(work)
	defer askStop(nil)
	if ctx.Err() != nil {
		askStop(ErrStopped)
	}
	go func() {
		select {
		case <-ctx.Done():
		case <-attempt.StopAsked():
		case <-attempt.Lost():
			abort(ledger.ErrLost)
		case <-work.Done():
		}
		askStop(ErrStopped)
		select {
		case <-time.After(drainTime):
			abort(ErrStopped)
		case <-attempt.Lost():
			abort(ledger.ErrLost)
		case <-work.Done():
		}
	}()

	e := &execution{Request: r, attempt: attempt, run: attempt.Run, stop: stop}
	if e.run.Attempts == 1 {
		r.Log.Info("started", "run", e.run.ID, "job", e.run.Job)
	} else {
		r.Log.Info("resumed", "run", e.run.ID, "job", e.run.Job, "attempt", e.run.Attempts)
	}
	cause := e.steps(work)
	ending := ledger.Ending{Status: statusOf(cause)}
	switch ending.Status {
	case ledger.Completed:
		ending.Input = r.inputOf(e.run.Steps)
	case ledger.Failed:
		ending.Error = cause.Error()
	}
	ended, err := attempt.End(lasting, ending)
	if errors.Is(err, ledger.ErrLost) {
		return Outcome{}, fmt.Errorf("run %s is %w: %w", e.run.ID, ledger.ErrHeld, err)
	}
	if err != nil {
		ended.Status, ended.Error = ledger.Interrupted, ending.Error
		if cause == nil || cause.Error() != err.Error() {
			cause = errors.Join(cause, err)
		}
	}
	if cause != nil {
		cause = runError{e.run.ID, cause}
	}
	return Outcome{Run: ended}, cause
}

// runError keeps passwords out of what a run's failure says.
type runError struct {
	id  string
	err error
}

func (e runError) Error() string { return "run " + e.id + ": " + core.Redact(e.err.Error()) }
func (e runError) Unwrap() error { return e.err }

func statusOf(cause error) ledger.Status {
	switch {
	case cause == nil:
		return ledger.Completed
	case errors.Is(cause, ErrStopped):
		return ledger.Stopped
	}
	return ledger.Failed
}

func (e *execution) steps(ctx context.Context) error {
	for _, step := range e.run.Steps {
		if step.Status != ledger.Completed && e.Job.plan(step.Name) == nil {
			return fmt.Errorf("the job no longer has the step %s, part of whose work is committed; put it back, or start again with --new", step.Name)
		}
	}
	for _, plan := range e.Job.Steps {
		step := stepOf(e.run, plan.Name)
		var err error
		switch {
		case e.run.Redrive > 0:
			err = e.redrive(ctx, plan, step)
		case step.Status != ledger.Completed:
			err = e.step(ctx, plan, step)
		default:
			continue
		}
		if err == nil {
			e.run, err = e.attempt.Look(context.WithoutCancel(ctx))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) step(ctx context.Context, plan *engine.Plan, step ledger.Step) error {
	if e.stop.Err() != nil {
		return context.Cause(e.stop)
	}
	lasting := context.WithoutCancel(ctx)
	if err := e.attempt.SetStep(lasting, ledger.Step{Name: step.Name, Status: ledger.Running}); err != nil {
		return err
	}
	ctx = e.Scope(ctx, e.run)
	setting := e.setting(e.stop, e.attempt, ledger.Pass{Step: step.Name})
	setting.Progress = func(at ledger.Checkpoint) { e.Progress(e.run.ID, step.Name, at.Counts, at.Progress) }
	last, cause := engine.Run(ctx, plan, setting)
	step = ledger.Step{Name: step.Name, Status: statusOf(cause)}
	switch step.Status {
	case ledger.Completed:
		step.Input = digestOf(ctx, plan, last.Cursor)
	case ledger.Failed:
		step.Error = cause.Error()
	}
	if err := e.attempt.SetStep(lasting, step); cause == nil {
		return err
	}
	return cause
}

// redrive leaves the step's status alone: the step has completed, whatever becomes of its failures.
func (e *execution) redrive(ctx context.Context, plan *engine.Plan, step ledger.Step) error {
	pass := ledger.Pass{Step: plan.Name, Number: e.run.Redrive}
	at, _, err := e.attempt.Recover(ctx, pass)
	if err != nil {
		return err
	}
	if at.Phase == "" {
		chosen, err := e.Store.Failures(ctx, ledger.FailureQuery{Run: e.run.Seq, Step: plan.Name, Redrive: pass.Number, Limit: 1})
		if len(chosen) == 0 {
			return err
		}
	}
	setting := e.setting(e.stop, e.attempt, pass)
	setting.Progress = func(now ledger.Checkpoint) {
		counts := step.Counts
		counts.Add(now.Counts)
		counts.Subtract(at.Counts)
		e.Progress(e.run.ID, step.Name, counts, 0)
	}
	_, err = engine.Run(e.Scope(ctx, e.run), plan, setting)
	return err
}

func (r *Request) setting(stop context.Context, attempt *ledger.Attempt, pass ledger.Pass) engine.Setting {
	return engine.Setting{
		Store: r.Store, Attempt: attempt, Pass: pass, Stop: stop, Workers: r.Workers,
		Log: r.Log.With("run", attempt.Run.ID, "step", pass.Step),
	}
}

func (j Job) plan(name string) *engine.Plan {
	if i := slices.IndexFunc(j.Steps, func(p *engine.Plan) bool { return p.Name == name }); i >= 0 {
		return j.Steps[i]
	}
	return nil
}

func stepOf(run ledger.Run, name string) ledger.Step {
	if i := slices.IndexFunc(run.Steps, func(s ledger.Step) bool { return s.Name == name }); i >= 0 {
		return run.Steps[i]
	}
	return ledger.Step{}
}

// digestOf returns "" if the step's input is not known, which costs only a repeat of the work.
func digestOf(ctx context.Context, plan *engine.Plan, last []byte) string {
	if plan.Source.Digest == nil {
		return ""
	}
	digest, err := plan.Source.Digest(ctx, last)
	if err != nil {
		return ""
	}
	return "=" + digest
}

// inputOf sums up what the job's steps read, or returns "" unless all of it is known.
func (r *Request) inputOf(steps []ledger.Step) string {
	sum := sha256.New()
	for _, plan := range r.Job.Steps {
		input := stepOf(ledger.Run{Steps: steps}, plan.Name).Input
		if input == "" {
			return ""
		}
		_, _ = fmt.Fprintf(sum, "%q %q\n", plan.Name, input) // a hash takes all
	}
	return hex.EncodeToString(sum.Sum(nil))
}
