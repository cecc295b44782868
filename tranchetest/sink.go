package tranchetest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche"
)

// SinkCase describes a sink that gets each record exactly once.
type SinkCase[T any] struct {
	// Records are written in chunks of three. About eight are enough.
	Records []T
	// Refused are the indexes of the records that the sink must reject.
	Refused []int
	// Whole means that the target must show all the records or none.
	Whole bool
	// New returns a sink on a new, empty target, and a function that returns the
	// records that others can see there, in the order of Records.
	New func(*testing.T) (sink tranche.Sink[T], visible func() ([]T, error))
}

// Sink checks that a sink ends with each record once, whatever fault strikes.
func Sink[T any](t *testing.T, c SinkCase[T]) {
	t.Helper()
	Job(t, c.fresh)
}

func (c SinkCase[T]) fresh(t *testing.T) JobCase {
	var want []string
	for i, v := range c.Records {
		if !slices.Contains(c.Refused, i) {
			want = append(want, spell(v))
		}
	}
	sink, visible := c.New(t)
	check := func(finished bool) error {
		records, err := visible()
		got := spellAll(records)
		partial := len(got) < len(want) && (finished || c.Whole && len(got) > 0)
		if err == nil && (partial || !slices.Equal(got, want[:min(len(got), len(want))])) {
			err = fmt.Errorf("the target has\n%s\nand is to end with\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return err
	}
	step := tranche.From(Slice(c.Records...)).To("sink", sink).
		Step("write", tranche.Chunk(3), tranche.MaxFailed(len(c.Refused)), tranche.Retry(5, time.Millisecond, time.Second))
	return JobCase{
		Job:     tranche.Job{Name: "sink", Steps: []tranche.Step{step}},
		Outcome: func() (string, error) { return "", check(true) },
		Midway:  func() error { return check(false) },
	}
}

func spell[T any](v T) string {
	text, err := json.Marshal(v)
	if err != nil {
		return fmt.Sprintf("%+v", v)
	}
	return string(text)
}

func spellAll[T any](values []T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = spell(v)
	}
	return texts
}
