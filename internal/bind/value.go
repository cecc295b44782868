package bind

import (
	"fmt"
	"reflect"

	"github.com/tranche/tranche/record"
)

// Value returns a function that makes a T of any value, where a [Binder] takes only records.
func Value[T any]() (func(record.Value) (T, error), error) {
	p, err := planner{}.plan(reflect.TypeFor[T]())
	if err != nil {
		return nil, fmt.Errorf("%s cannot hold a value: %w", reflect.TypeFor[T](), err)
	}
	return func(v record.Value) (out T, _ error) {
		err := p.set(reflect.ValueOf(&out).Elem(), v)
		return out, err
	}, nil
}
