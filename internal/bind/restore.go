package bind

import (
	"bytes"
	"encoding/base64"
	"strconv"

	"github.com/tranche/tranche/internal/format"
	"github.com/tranche/tranche/record"
)

// Restore gives a record that was edited as JSON the kinds that JSON lacks. A
// field that was left alone gets its very value back, and one that was changed
// its old kind, if it can have that.
func Restore(edited, original *record.Record) {
	for name, was := range original.All() {
		if now, ok := edited.Lookup(name); ok {
			edited.Set(name, restore(now, was))
		}
	}
}

func restore(now, was record.Value) record.Value {
	nowJSON, _ := now.AppendJSON(nil) // it came from JSON
	if wasJSON, err := was.AppendJSON(nil); err == nil && bytes.Equal(nowJSON, wasJSON) {
		return was
	}
	switch kind := was.Kind(); {
	case kind == record.KindRecord && now.Record() != nil:
		nested := now.Record().Clone()
		Restore(nested, was.Record())
		return record.Nested(nested)
	case kind == record.KindList && len(now.List()) == len(was.List()) && now.Kind() == kind:
		items := make([]record.Value, len(now.List()))
		for i, item := range now.List() {
			items[i] = restore(item, was.List()[i])
		}
		return record.List(items...)
	case (kind == record.KindDecimal || kind == record.KindInt && !now.Equal(was)) && isAsFloat(now, was):
		return was
	case kind == record.KindBytes && now.Kind() == record.KindText:
		if data, err := base64.StdEncoding.DecodeString(now.Text()); err == nil {
			return record.Bytes(data)
		}
	case kind == record.KindDate, kind == record.KindTime, kind == record.KindFloat:
		// Only the kind's own spelling: the source may know another zone or layout for the rest.
		if v, err := (format.Type{Kind: kind}).Convert(now); err == nil && v.String() == now.String() {
			return v
		}
	}
	return now
}

// isAsFloat reports whether now is just what a trip through a float makes of was.
func isAsFloat(now, was record.Value) bool {
	shortest, err := record.ParseDecimal(strconv.FormatFloat(was.Float(), 'f', -1, 64))
	return err == nil && now.Equal(record.Exact(shortest)) && now.Decimal().Scale() <= max(shortest.Scale(), 1)
}
