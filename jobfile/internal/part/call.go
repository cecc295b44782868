package part

import (
	"context"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/jobfile/internal/option"
	"github.com/tranche/tranche/record"
)

// Call is what all stages that call out for each record share.
type Call struct {
	// Into is the field that keeps the reply, or "".
	Into string
	Pace
}

// CallKeys returns the keys of a [Call] that lies within a T. Reply says what the reply is.
func CallKeys[T any](of func(*T) *Call, reply, concurrency string) []option.Key[T] {
	return append(PaceKeys(func(t *T) *Pace { return &of(t).Pace }, concurrency),
		option.Of("into", option.FieldName, "The field that keeps "+reply+".", func(t *T, name option.Name) { of(t).Into = name.Text }))
}

// Stage returns the stage that makes the call. Ask for it once all the fields that it reads have been noted.
func (c *Call) Stage(fields *Fields, call func(context.Context, *record.Record) (record.Value, error), opts ...tranche.Option) Stage {
	if c.Into != "" {
		fields.Set(c.Into)
	}
	return Change(func(ctx context.Context, r *record.Record) error {
		reply, err := call(ctx, r)
		if err == nil && c.Into != "" {
			r.Set(c.Into, reply)
		}
		return err
	}, append(opts, c.Options...)...)
}
