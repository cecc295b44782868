package group

import (
	"cmp"
	"reflect"
	"sync"

	"github.com/tranche/tranche/internal/bind"
	"github.com/tranche/tranche/record"
)

type converter[T any] struct {
	from func(record.Value) (T, error)
	to   func(T) (record.Value, error)
	err  error
}

// converters has a pool for each type. A converter remembers the last shape that it saw, so workers had better not share one.
var converters sync.Map

func borrow[T any]() (*converter[T], *sync.Pool) {
	pool, ok := converters.Load(reflect.TypeFor[T]())
	if !ok {
		pool, _ = converters.LoadOrStore(reflect.TypeFor[T](), &sync.Pool{New: func() any {
			from, fromErr := bind.Value[T]()
			to, toErr := bind.ToValue[T]()
			return &converter[T]{from, to, cmp.Or(fromErr, toErr)}
		}})
	}
	return pool.(*sync.Pool).Get().(*converter[T]), pool.(*sync.Pool)
}

func fromValue[T any](v record.Value) (out T, _ error) {
	switch same := any(&out).(type) {
	case *record.Value:
		*same = v
		return out, nil
	case *string:
		*same = v.String()
		return out, nil
	}
	c, pool := borrow[T]()
	defer pool.Put(c)
	if c.err != nil {
		return out, c.err
	}
	return c.from(v)
}

func toValue[T any](v T) (record.Value, error) {
	c, pool := borrow[T]()
	defer pool.Put(c)
	if c.err != nil {
		return record.Value{}, c.err
	}
	return c.to(v)
}
