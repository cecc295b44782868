package bind

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tranche/tranche/internal/format"
	"github.com/tranche/tranche/internal/format/jsonl"
	"github.com/tranche/tranche/record"
)

// plan converts one Go type. The reflect.Value that set and get take is addressable.
type plan struct {
	set func(dst reflect.Value, v record.Value) error
	get func(src reflect.Value, depth int) (record.Value, error)
	// whole is set if the type stands for a record rather than for one field.
	whole  bool
	fields *structure // of a struct or a pointer to one
	// blankIsText is set if empty text is a value of the type, and not null.
	blankIsText bool
}

// planner remembers the plans under way, so that a type may contain itself.
type planner map[reflect.Type]*plan

var errTooDeep = fmt.Errorf("values are nested more than %d deep, or contain themselves", format.MaxDepth)

func (known planner) plan(t reflect.Type) (*plan, error) {
	if p, ok := known[t]; ok {
		return p, nil
	}
	p := new(plan)
	known[t] = p
	if p.scalar(t) {
		return p, nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return p, known.structure(p, t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		if t.Kind() == reflect.Map && t.Key().Kind() != reflect.String {
			return nil, fmt.Errorf("the keys of %s are not strings", t)
		}
		inner, err := known.plan(t.Elem())
		if err != nil {
			return nil, err
		}
		switch t.Kind() {
		case reflect.Pointer:
			p.pointer(t, inner)
		case reflect.Map:
			p.mapping(t, inner)
		default:
			p.list(t, inner)
		}
		return p, nil
	}
	return nil, fmt.Errorf("no field can be a %s", t)
}

func (p *plan) pointer(t reflect.Type, inner *plan) {
	p.whole, p.fields = inner.whole, inner.fields
	p.set = func(dst reflect.Value, v record.Value) error {
		if v.IsNull() || !inner.blankIsText && blank(v) {
			return nil
		}
		dst.Set(reflect.New(t.Elem()))
		return inner.set(dst.Elem(), v)
	}
	p.get = func(src reflect.Value, depth int) (record.Value, error) {
		if src.IsNil() {
			return record.Value{}, nil
		}
		return inner.get(src.Elem(), depth)
	}
}

func (p *plan) list(t reflect.Type, inner *plan) {
	slice := t.Kind() == reflect.Slice
	p.set = func(dst reflect.Value, v record.Value) error {
		v, err := nested(v, record.KindList)
		items := v.List()
		switch {
		case err != nil || v.IsNull() && slice:
			return err
		case slice:
			dst.Set(reflect.MakeSlice(t, len(items), len(items)))
		case len(items) != t.Len():
			return fmt.Errorf("a list of %d does not fit %s", len(items), t)
		}
		for i, item := range items {
			if err := inner.set(dst.Index(i), item); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	}
	p.get = func(src reflect.Value, depth int) (_ record.Value, err error) {
		if slice && src.IsNil() {
			return record.Value{}, nil
		}
		items := make([]record.Value, src.Len())
		for i := range items {
			if items[i], err = inner.descend(src.Index(i), depth); err != nil {
				return record.Value{}, within(fmt.Sprint("item ", i+1), err)
			}
		}
		return record.List(items...), nil
	}
}

func (p *plan) mapping(t reflect.Type, inner *plan) {
	p.whole = true
	p.set = func(dst reflect.Value, v record.Value) error {
		v, err := nested(v, record.KindRecord)
		if err != nil || v.IsNull() {
			return err
		}
		dst.Set(reflect.MakeMapWithSize(t, v.Record().Len()))
		for name, field := range v.Record().All() {
			item := reflect.New(t.Elem()).Elem()
			if err := inner.set(item, field); err != nil {
				return within(name, err)
			}
			dst.SetMapIndex(reflect.ValueOf(name).Convert(t.Key()), item)
		}
		return nil
	}
	p.get = func(src reflect.Value, depth int) (_ record.Value, err error) {
		if src.IsNil() {
			return record.Value{}, nil
		}
		items := make(map[string]reflect.Value, src.Len())
		for key, item := range src.Seq2() {
			items[key.String()] = addressable(item)
		}
		names := slices.Sorted(maps.Keys(items))
		values := make([]record.Value, len(names))
		for i, name := range names {
			if values[i], err = inner.descend(items[name], depth); err != nil {
				return record.Value{}, within(name, err)
			}
		}
		shape, err := record.NewShape(names...)
		if err != nil {
			return record.Value{}, err
		}
		r := shape.Record(values)
		return record.Nested(&r), nil
	}
}

func (p *plan) descend(src reflect.Value, depth int) (record.Value, error) {
	if depth >= format.MaxDepth {
		return record.Value{}, errTooDeep
	}
	return p.get(src, depth+1)
}

// within puts a field's name before its error, but not at each level of an endless value.
func within(name string, err error) error {
	if errors.Is(err, errTooDeep) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func addressable(v reflect.Value) reflect.Value {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	return own
}

// nested returns v as null or as a value of kind. In a table, a nested value is JSON text.
func nested(v record.Value, kind record.Kind) (record.Value, error) {
	if blank(v) {
		return record.Value{}, nil
	}
	parsed := v
	if v.Kind() == record.KindText {
		var err error
		if parsed, err = jsonl.ParseValue(v.Text()); err != nil {
			parsed = v
		}
	}
	if parsed.Kind() != kind && !parsed.IsNull() {
		return v, fmt.Errorf("%s is not a %s", format.Quote(v.String()), kind)
	}
	return parsed, nil
}

// native returns v as the Go value that a field of type any holds.
func native(v record.Value) any {
	switch v.Kind() {
	case record.KindText:
		return v.Text()
	case record.KindInt:
		return v.Int()
	case record.KindDecimal:
		return v.Decimal()
	case record.KindFloat:
		return v.Float()
	case record.KindBool:
		return v.Bool()
	case record.KindDate, record.KindTime:
		return v.Time()
	case record.KindBytes:
		return slices.Clone(v.Bytes())
	case record.KindList:
		items := make([]any, len(v.List()))
		for i, item := range v.List() {
			items[i] = native(item)
		}
		return items
	case record.KindRecord:
		fields := make(map[string]any, v.Record().Len())
		for name, field := range v.Record().All() {
			fields[name] = native(field)
		}
		return fields
	}
	return nil
}
