package part

import (
	"strconv"
	"strings"
	"time"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/jobfile/internal/option"
)

// Pace is how fast, and how many at once, a stage or a sink calls.
type Pace struct {
	Options []tranche.Option
	// Limit is how many records the rate allows in a window, or 0 if there is none.
	Limit int
}

type allowance struct {
	records int
	window  time.Duration
}

var rate = option.Scalar("records in a window, such as 50/5s", func(text string) (allowance, bool) {
	count, span, _ := strings.Cut(strings.NewReplacer(" ", "", ",", "", "_", "").Replace(text), "/")
	records, err := strconv.Atoi(count)
	if strings.Trim(span, "smh") == "" {
		span = "1" + span
	}
	window, windowErr := time.ParseDuration(span)
	return allowance{records, window}, err == nil && windowErr == nil && records > 0 && window >= time.Millisecond
})

// PaceKeys returns the keys of a [Pace] that lies within a T.
func PaceKeys[T any](of func(*T) *Pace, concurrency string) []option.Key[T] {
	add := func(t *T, opt tranche.Option) { of(t).Options = append(of(t).Options, opt) }
	return []option.Key[T]{
		option.Of("concurrency", option.Int(1, 10_000), concurrency, func(t *T, n int) { add(t, tranche.Concurrency(n)) }),
		option.Of("rate", rate, "The most records that the other side gets in any window, retries included.", func(t *T, a allowance) {
			of(t).Limit = a.records
			add(t, tranche.Rate(a.records, a.window))
		}),
		option.Of("pause", option.Duration, "The time from one call's end to the next one's start.", func(t *T, d time.Duration) { add(t, tranche.Pause(d)) }),
		option.Of("rate_key", option.Text, "A name under which all jobs on the ledger share the `rate` and `pause`.", func(t *T, name string) { add(t, tranche.RateKey(name)) }),
	}
}

// Check notes the mistakes among the keys that were given.
func (*Pace) Check(given option.Given) {
	if !given.Has("pause") {
		given.Needs("rate_key", "rate")
	}
}
