package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/jobfile"
)

// attemptFlags are the flags of every command that makes an attempt.
type attemptFlags struct {
	params       []string
	workers      int
	strict, wait bool
}

func (f *attemptFlags) addTo(cmd *cobra.Command, paramHelp string) {
	cmd.Flags().StringArrayVarP(&f.params, "param", "p", nil, paramHelp)
	cmd.Flags().IntVar(&f.workers, "workers", 0, "work on `N` chunks at once, whatever the job says")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "exit 1 if any record failed")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "stay until the records that wait for signals have gone on")
}

func (f *attemptFlags) check(cmd *cobra.Command) error {
	const most = 1024
	if cmd.Flags().Changed("workers") && (f.workers < 1 || f.workers > most) {
		return usage("--workers must be from 1 to %d", most)
	}
	return nil
}

func parseParams(pairs []string) (map[string]string, error) {
	params := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, usage("-p takes NAME=VALUE, not %q", pair)
		}
		if _, twice := params[name]; twice {
			return nil, usage("the parameter %s is given twice", name)
		}
		params[name] = value
	}
	return params, nil
}

func (a *app) load(path string) (*jobfile.File, error) {
	file, err := jobfile.Load(path, a.connectors...)
	if err != nil {
		return nil, usageError{err}
	}
	return file, nil
}

func (a *app) compile(path string, given map[string]string) (tranche.Job, map[string]string, error) {
	file, err := a.load(path)
	if err != nil {
		return tranche.Job{}, nil, err
	}
	return file.Job(given)
}

func (a *app) runCommand() *cobra.Command {
	var (
		flags  attemptFlags
		opts   tranche.RunOptions
		dryRun bool
		limit  int64
	)
	cmd := &cobra.Command{
		Use:   "run JOB.yaml",
		Short: "Run a job, or go on where it stopped",
		Long: `Run a job, or go on where it stopped.

With --id, the run is that one. Otherwise it is the unfinished run of this job with
these parameters or, failing that, a new one. A job that reads only files is not run
again if a completed run had the same job file, parameters and input.`,
		Example:           "  tranche run orders.yaml -p input=march.csv\n  tranche run orders.yaml -p input=march.csv --dry-run --limit 5",
		Args:              takes("the job file"),
		ValidArgsFunction: completeJobFile,
	}
	flags.addTo(cmd, "set a parameter, as `NAME=VALUE`")
	cmd.Flags().StringVar(&opts.ID, "id", "", "the run's `ID`")
	cmd.Flags().BoolVar(&opts.New, "new", false, "abandon the unfinished run, if any, and start afresh")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print what would be written; call nothing and record nothing")
	cmd.Flags().Int64Var(&limit, "limit", 0, "with --dry-run, read only `N` records in each step")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given, err := parseParams(flags.params)
		switch {
		case err != nil:
			return err
		case cmd.Flags().Changed("limit") && (!dryRun || limit < 1):
			return usage("--limit takes a number from 1, and needs --dry-run")
		case cmd.Flags().Changed("id") && opts.ID == "":
			return usage("--id is empty")
		}
		if err := flags.check(cmd); err != nil {
			return err
		}
		job, params, err := a.compile(args[0], given)
		if err != nil {
			return err
		}
		if opts.Params = params; dryRun {
			return a.dryRun(cmd.Context(), job, params, limit, flags.strict)
		}
		return a.withEngine(cmd.Context(), true, func(e *tranche.Engine) error {
			return a.attempt(cmd.Context(), e, flags, &opts, whyNotAgain(job, opts), func() (tranche.Report, error) {
				return e.Run(cmd.Context(), job, &opts)
			})
		})
	}
	return cmd
}

func whyNotAgain(job tranche.Job, opts tranche.RunOptions) string {
	if opts.ID != "" || job.RunID != nil {
		return "has completed already; give another --id for a new run"
	}
	return "has completed with the same job file, parameters and input; add --new to run it again"
}

// attempt calls try with opts set up to show progress, and prints the closing
// report. If there was nothing to do, why completes "run ID …".
func (a *app) attempt(ctx context.Context, e *tranche.Engine, flags attemptFlags, opts *tranche.RunOptions,
	why string, try func() (tranche.Report, error),
) error {
	roomyHeap()
	shown := a.newProgress()
	opts.Workers, opts.Wait, opts.Log, opts.Progress = flags.workers, flags.wait, shown.log(), shown.update
	report, err := try()
	shown.close()
	if report.ID == "" {
		return err
	}
	if report.Unchanged {
		a.note("nothing to do: run %s %s", report.ID, why)
	}
	printErr := a.printReport(context.WithoutCancel(ctx), e, report, false)
	switch {
	case report.Status == tranche.Stopped, report.Status == tranche.Waiting && (errors.Is(err, tranche.ErrWaiting) || errors.Is(err, tranche.ErrStopped)):
		return silent{err}
	case err != nil:
		return err
	case flags.strict && report.Failed > 0:
		return fmt.Errorf("run %s: %s failed, and --strict allows none", report.ID, records(report.Failed))
	}
	return printErr
}
