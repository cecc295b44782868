package bind

import (
	"fmt"
	"reflect"

	"github.com/tranche/tranche/record"
)

// ToValue is the way back from [Value].
func ToValue[T any]() (func(T) (record.Value, error), error) {
	p, err := planner{}.plan(reflect.TypeFor[T]())
	if err != nil {
		return nil, fmt.Errorf("%s cannot be kept as a value: %w", reflect.TypeFor[T](), err)
	}
	return func(v T) (record.Value, error) { return p.get(reflect.ValueOf(&v).Elem(), 0) }, nil
}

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
