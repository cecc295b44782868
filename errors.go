package tranche

import (
	"time"

	"github.com/tranche/tranche/internal/core"
)

// Reject marks err as the record's own fault. The record fails, counts towards
// [MaxFailed] and is listed by [Engine.Failures]; the run goes on. An error that
// carries no mark fails the run and blames no record. Reject(nil) is nil.
func Reject(err error) error { return classified(core.Rejected, 0, err) }

// Transient marks err as an outage that may pass. The work is tried again under
// the step's [Retry] policy, and then fails the run. Transient(nil) is nil.
func Transient(err error) error { return classified(core.Transient, 0, err) }

// RetryAfter marks err as a request to slow down. The work is tried again after
// wait, and uses up no attempt. RetryAfter(wait, nil) is nil.
func RetryAfter(wait time.Duration, err error) error { return classified(core.Throttled, wait, err) }

func classified(class core.Class, wait time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &core.Fault{Class: class, Wait: wait, Err: err}
}
