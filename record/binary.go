package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/apd/v3"
)

// The binary form is a version byte and a value. A value is its kind and then
// varints and length-prefixed strings. A record names its fields only when they
// differ from those of the record before it, so a list of rows names them once.
const (
	binaryVersion  = 1
	maxBinaryDepth = 10_000
)

var errDamaged = errors.New("the stored record is damaged")

// MarshalBinary returns a form that [Value.UnmarshalBinary], in this and every
// later version, reads back with nothing changed: not a kind, a scale or an offset.
func (v Value) MarshalBinary() ([]byte, error) { return v.AppendBinary(nil) }

// AppendBinary appends what [Value.MarshalBinary] returns.
func (v Value) AppendBinary(dst []byte) ([]byte, error) {
	e := encoder{out: append(dst, binaryVersion)}
	e.value(v)
	return e.out, nil
}

// UnmarshalBinary reads what [Value.MarshalBinary] wrote.
func (v *Value) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return errDamaged
	}
	if data[0] != binaryVersion {
		return fmt.Errorf("the stored record has format %d, from a newer version of tranche; upgrade to read it", data[0])
	}
	d := decoder{in: data[1:]}
	value := d.value(0)
	if d.damaged || len(d.in) > 0 {
		return errDamaged
	}
	*v = value
	return nil
}

type encoder struct {
	out  []byte
	last *Shape
}

func (e *encoder) number(n int64) { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) text(s string) {
	e.number(int64(len(s)))
	e.out = append(e.out, s...)
}

func (e *encoder) value(v Value) {
	e.number(int64(v.Kind()))
	switch v.Kind() {
	case KindNull:
	case KindInt, KindFloat, KindBool, KindDate:
		e.number(v.num)
	case KindText:
		e.text(v.Text())
	case KindBytes:
		e.text(string(v.Bytes()))
	case KindTime:
		e.number(v.num)
		e.number(int64(v.aux()))
		e.number(int64(v.offset()))
	case KindDecimal:
		e.decimal(v.Decimal())
	case KindList:
		e.number(v.num)
		for _, item := range v.List() {
			e.value(item)
		}
	case KindRecord:
		e.record(v.Record())
	}
}

func (e *encoder) decimal(d Decimal) {
	e.number(int64(d.Scale()))
	switch {
	case d.long == nil:
		e.text("")
		e.number(d.coeff)
	case d.long.Negative:
		e.text("-" + d.long.Coeff.String())
	default:
		e.text(d.long.Coeff.String())
	}
}

func (e *encoder) record(r *Record) {
	if r.Shape() == e.last {
		e.number(-1)
	} else {
		e.last = r.Shape()
		e.number(int64(r.Len()))
		for _, name := range e.last.names {
			e.text(name)
		}
	}
	for _, v := range r.values {
		e.value(v)
	}
}

type decoder struct {
	in      []byte
	last    *Shape
	damaged bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.in)
	if size <= 0 {
		d.damaged = true
		return 0
	}
	d.in = d.in[size:]
	return n
}

// count checks a length against the bytes that are left, before it is allocated.
func (d *decoder) count(n int64) int {
	if d.damaged = d.damaged || n < 0 || n > int64(len(d.in)); d.damaged {
		return 0
	}
	return int(n)
}

func (d *decoder) text() string {
	n := d.count(d.number())
	s := string(d.in[:n])
	d.in = d.in[n:]
	return s
}

func (d *decoder) values(n, depth int) []Value {
	values := make([]Value, d.count(int64(n)))
	for i := range values {
		values[i] = d.value(depth + 1)
	}
	return values
}

func (d *decoder) value(depth int) Value {
	if d.damaged = d.damaged || depth > maxBinaryDepth; d.damaged {
		return Value{}
	}
	switch kind := Kind(d.number()); kind {
	case KindNull:
		return Value{}
	case KindInt, KindFloat, KindBool, KindDate:
		return Value{tag: uint64(kind), num: d.number()}
	case KindText:
		return Text(d.text())
	case KindBytes:
		return Bytes([]byte(d.text()))
	case KindTime:
		return Value{num: d.number(), tag: tagOf(kind, int32(d.number()), int16(d.number()))}
	case KindDecimal:
		return Exact(d.decimal())
	case KindList:
		return List(d.values(d.count(d.number()), depth)...)
	case KindRecord:
		return d.record(depth)
	}
	d.damaged = true
	return Value{}
}

func (d *decoder) decimal() Decimal {
	scale, digits := d.number(), d.text()
	d.damaged = d.damaged || magnitude(scale) > math.MaxInt32
	if digits == "" {
		return Decimal{coeff: d.number(), exp: -int32(scale)}
	}
	long := &apd.Decimal{Exponent: -int32(scale), Negative: digits[0] == '-'}
	if _, ok := long.Coeff.SetString(digits, 10); !ok {
		d.damaged = true
		return Decimal{}
	}
	long.Coeff.Abs(&long.Coeff)
	return Decimal{long: long}
}

func (d *decoder) record(depth int) Value {
	if n := d.number(); n != -1 {
		names := make([]string, d.count(n))
		for i := range names {
			names[i] = d.text()
		}
		d.last, _ = NewShape(names...)
	}
	shape := d.last
	if shape == nil {
		d.damaged = true
		return Value{}
	}
	r := shape.Record(d.values(len(shape.names), depth))
	return Nested(&r)
}
