package part

import (
	"context"

	"github.com/tranche/tranche/internal/expression"
	"github.com/tranche/tranche/record"
)

type valuesKey struct{}

// With returns the context in which an expression's own variables have these values.
func With(ctx context.Context, values map[string]record.Value) context.Context {
	return context.WithValue(ctx, valuesKey{}, values)
}

// Variable is one that only some keys have, and whose value comes from [With].
func Variable(name string, ofRecords bool) expression.Variable {
	return expression.Variable{Name: name, PerRecord: ofRecords, Value: func(ctx context.Context) (record.Value, error) {
		values, _ := ctx.Value(valuesKey{}).(map[string]record.Value)
		return values[name], nil
	}}
}
