package record

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// Equal reports whether v and w mean the same. Ints and decimals compare by
// number, so 1.50 equals 1.5; times compare by instant; the order of a nested
// record's fields does not matter. Other kinds never equal each other.
func (v Value) Equal(w Value) bool {
	if v.Kind() != w.Kind() {
		return v.exact() && w.exact() && v.Decimal().Cmp(w.Decimal()) == 0
	}
	switch v.Kind() {
	case KindText:
		return v.Text() == w.Text()
	case KindDecimal:
		return v.Decimal().Cmp(w.Decimal()) == 0
	case KindFloat:
		return v.Float() == w.Float()
	case KindBytes:
		return bytes.Equal(v.Bytes(), w.Bytes())
	case KindList:
		return slices.EqualFunc(v.List(), w.List(), Value.Equal)
	case KindRecord:
		return v.Record().equal(w.Record())
	default:
		return v.num == w.num && v.aux() == w.aux()
	}
}

// Compare orders two numbers, texts, byte strings, or dates and times, as [cmp.Compare] does. It reports false for any other pair.
func (v Value) Compare(w Value) (_ int, ok bool) {
	switch a, b := v.Kind(), w.Kind(); {
	case a == KindInt && b == KindInt:
		return cmp.Compare(v.num, w.num), true
	case a == KindText && b == KindText:
		return strings.Compare(v.Text(), w.Text()), true
	case v.exact() && w.exact():
		return v.Decimal().Cmp(w.Decimal()), true
	case (v.exact() || a == KindFloat) && (w.exact() || b == KindFloat):
		return cmp.Compare(v.Float(), w.Float()), true
	case (a == KindDate || a == KindTime) && (b == KindDate || b == KindTime):
		return v.Time().Compare(w.Time()), true
	case a == KindBytes && b == KindBytes:
		return bytes.Compare(v.Bytes(), w.Bytes()), true
	}
	return 0, false
}

func (v Value) exact() bool { return v.Kind() == KindInt || v.Kind() == KindDecimal }

func (r *Record) equal(other *Record) bool {
	if r.Len() != other.Len() {
		return false
	}
	for name, v := range r.All() {
		if w, ok := other.Lookup(name); !ok || !v.Equal(w) {
			return false
		}
	}
	return true
}
