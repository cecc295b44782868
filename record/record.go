package record

import (
	"iter"
	"slices"
)

// Record is a list of named values that keeps its order. The zero Record is
// empty and ready to use. A Record is not safe for concurrent change.
type Record struct {
	shape  *Shape
	values []Value
	origin any
}

// Shape returns the record's field names. Records that share the result have
// the same names in the same order, so work that depends on the names alone can be done once.
func (r *Record) Shape() *Shape {
	if r.shape == nil {
		return &noFields
	}
	return r.shape
}

// Len returns the number of fields.
func (r *Record) Len() int { return len(r.values) }

// Values returns the record's own values, in the order of its shape.
func (r *Record) Values() []Value { return r.values }

// Lookup returns the named field's value and whether the record has that field.
func (r *Record) Lookup(name string) (Value, bool) {
	if i := r.Shape().Index(name); i >= 0 {
		return r.values[i], true
	}
	return Value{}, false
}

// Get returns the named field's value, or null if there is no such field.
func (r *Record) Get(name string) Value {
	v, _ := r.Lookup(name)
	return v
}

// Set replaces the named field's value, or appends the field.
func (r *Record) Set(name string, v Value) {
	shape := r.Shape()
	if i := shape.Index(name); i >= 0 {
		r.values[i] = v
		return
	}
	r.shape = shape.with(name)
	r.values = append(r.values, v)
}

// Delete removes the named field, if there is one.
func (r *Record) Delete(name string) {
	if i := r.Shape().Index(name); i >= 0 {
		r.shape = r.shape.without(i)
		r.values = slices.Delete(r.values, i, i+1)
	}
}

// All yields the fields in order.
func (r *Record) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for i, name := range r.Shape().names {
			if !yield(name, r.values[i]) {
				return
			}
		}
	}
}

// Clone returns a record that can be changed without changing r.
func (r *Record) Clone() *Record {
	return &Record{shape: r.shape, values: slices.Clone(r.values), origin: r.origin}
}

// Replace gives r the fields of another record, and keeps r's origin. If the
// two are equal, as [Value.Equal] has it, r stays exactly as it is.
func (r *Record) Replace(fields *Record) {
	if !r.equal(fields) {
		r.shape, r.values = fields.shape, slices.Clone(fields.values)
	}
}

// Origin returns what the record's source attached to it, or nil. It is how a
// sink finds the document that a record came from. Changing or cloning a record keeps it.
func (r *Record) Origin() any { return r.origin }

// SetOrigin attaches an origin, such as that of the record that r was made from.
func (r *Record) SetOrigin(origin any) { r.origin = origin }

// String returns the record as JSON.
func (r *Record) String() string { return Nested(r).String() }
