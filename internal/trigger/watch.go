package trigger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/served"
)

// look is the time between two looks at a folder. Events of the file system would not tell of a network's, nor of what came before the server.
const look = 250 * time.Millisecond

// watcher has a memo for each file that it has launched a run for, with the file's stamp and the run's id.
type watcher struct {
	running
	seen map[string]*sighting
}

// sighting is a file for as long as it has stayed the same.
type sighting struct {
	file
	since time.Time
	// final is set if nothing is left to do for it, and problem is what the log has last said about it.
	final   bool
	problem string
}

func (r running) watch(ctx context.Context) error {
	w := &watcher{running: r, seen: map[string]*sighting{}}
	for first := true; ; first = false {
		ended := r.Ended()
		if err := w.scan(ctx, first); err != nil {
			return err
		}
		r.Health(nil)
		// A busy server ends runs all the time.
		if !pause(ctx, look/5, nil) || !pause(ctx, look, ended) {
			return nil
		}
	}
}

func (w *watcher) scan(ctx context.Context, changed bool) error {
	files, err := w.list()
	if err != nil {
		return err
	}
	seen := make(map[string]*sighting, len(files))
	for _, f := range files {
		if seen[f.path] = w.seen[f.path]; seen[f.path] == nil || seen[f.path].file != f {
			seen[f.path] = &sighting{file: f, since: time.Now()}
		}
		changed = changed || !seen[f.path].final
	}
	if changed, w.seen = changed || len(seen) != len(w.seen), seen; !changed {
		return nil
	}
	stored, err := w.Store.Memos(ctx, w.Job, w.name())
	memos := map[string]ledger.Memo{}
	for _, m := range stored {
		if memos[m.Name] = m; seen[m.Name] == nil && err == nil && gone(m.Name) {
			_, err = w.Store.ForgetMemo(ctx, w.Job, w.name(), m)
		}
	}
	for i := 0; i < len(files) && err == nil && ctx.Err() == nil; i++ {
		// One file that cannot be dealt with holds up no other.
		if s := seen[files[i].path]; !s.final {
			if err := w.visit(ctx, s, memos[s.path]); err != nil && err.Error() != s.problem && ctx.Err() == nil {
				s.problem = err.Error()
				w.Log.Error("a file is left where it is, for now", "file", s.path, "error", err)
			}
		}
	}
	return err
}

func (w *watcher) visit(ctx context.Context, s *sighting, memo ledger.Memo) error {
	stamp, id, known := strings.Cut(memo.Value, "\n")
	whole := time.Since(s.since) >= w.Watch.Settle && (w.Watch.Ready == "" || w.marker(s.path) != "")
	if known {
		run, err := w.Store.Run(ctx, id)
		if errors.Is(err, tranche.ErrNoRun) {
			run.Status = ledger.Abandoned // it was pruned, and how it ended is not known
		} else if err != nil {
			return err
		}
		if stamp == s.stamp {
			return w.conclude(ctx, s, memo, run)
		}
		if theRuns, err := w.reconsider(ctx, s, memo, run, whole); theRuns || err != nil {
			return err
		}
	}
	if !whole {
		return nil
	}
	params := map[string]string{}
	if maps.Copy(params, w.Params); w.Watch.Param != "" {
		params[w.Watch.Param] = s.path
	}
	report, err := w.launch(ctx, fmt.Sprint(s.path, "\n", s.stamp, " ", s.changed.UnixNano()), tranche.Launch{Params: params})
	if err != nil {
		return err
	}
	return w.remember(ctx, s, report.ID)
}

func (w *watcher) remember(ctx context.Context, s *sighting, id string) error {
	return w.Store.Remember(ctx, w.Job, w.name(), ledger.Memo{Name: s.path, Value: s.stamp + "\n" + id})
}

// conclude archives a file once its run has completed.
func (w *watcher) conclude(ctx context.Context, s *sighting, memo ledger.Memo, run ledger.Run) error {
	if run.Status != ledger.Completed || w.Watch.Done == "" {
		s.final = run.Status.Ended()
		return nil
	}
	to, err := w.archive(s.file, run.ID)
	if to == "" {
		return err
	}
	w.Log.Info("archived", "run", run.ID, "file", s.path, "as", to)
	_, err = w.Store.ForgetMemo(ctx, w.Job, w.name(), memo)
	return err
}

// reconsider reports whether a file that has changed is still its run's. It is if that run has read it as it
// is now, or has yet to: to start another for a line that was mended would repeat all the lines before it.
func (w *watcher) reconsider(ctx context.Context, s *sighting, memo ledger.Memo, run ledger.Run, whole bool) (bool, error) {
	steps := w.Outline().Steps
	reader := run.Step(steps[max(0, slices.IndexFunc(steps, func(s served.Step) bool { return slices.Contains(s.Params, w.Watch.Param) }))].Name)
	met := !s.changed.After(reader.Began)
	switch {
	case run.Status == ledger.Abandoned:
		return false, nil
	case reader.Drained && met:
		return true, w.remember(ctx, s, run.ID)
	case reader.Drained, run.Status == ledger.Completed:
		return false, nil
	case run.Status != ledger.Failed:
		return true, nil
	case met:
		// The run cannot go on with a file whose committed part is another.
		return !strings.Contains(run.Error, "start again with --new"), nil
	case !whole:
		return true, nil
	}
	w.Log.Info("the file of a failed run has changed, so that run goes on", "run", run.ID, "file", memo.Name)
	_, err := w.Launch(ctx, tranche.Launch{}, served.Request{Resume: run.ID})
	return true, err
}
