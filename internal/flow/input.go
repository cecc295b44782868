package flow

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/tranche/tranche/internal/ledger"
)

// digest returns "" if the step's input is not known, which costs only a repeat of the work.
func (s *Step) digest(ctx context.Context, last []byte) string {
	if s.Source.Digest == nil {
		return ""
	}
	digest, err := s.Source.Digest(ctx, last)
	if err != nil {
		return ""
	}
	return "=" + digest
}

// inputOf sums up what the job's steps read, or returns "" unless there is some and all of it is known.
func (j Job) inputOf(run ledger.Run) (digest string) {
	sum := sha256.New()
	for _, step := range j.Steps {
		if step.Task != nil {
			continue
		}
		input := run.Step(step.Name).Input
		if input == "" {
			return ""
		}
		_, _ = fmt.Fprintf(sum, "%q %q\n", step.Name, input) // a hash takes all
		digest = hex.EncodeToString(sum.Sum(nil))
	}
	return digest
}

// sameInput looks for a completed run of this very job that read what is there now.
func (r *Request) sameInput(ctx context.Context, def ledger.Definition) (ledger.Run, bool, error) {
	if def.Version == "" {
		return ledger.Run{}, false, nil
	}
	// The input is read only if there is something to compare it with.
	if _, found, err := r.Store.CompletedWith(ctx, def, ""); !found {
		return ledger.Run{}, false, err
	}
	var now ledger.Run
	for _, step := range r.Job.Steps {
		now.Steps = append(now.Steps, ledger.Step{Name: step.Name, Input: step.digest(ctx, nil)})
	}
	input := r.Job.inputOf(now)
	if input == "" {
		return ledger.Run{}, false, ctx.Err()
	}
	return r.Store.CompletedWith(ctx, def, input)
}
