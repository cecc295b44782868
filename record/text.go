package record

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// String returns what [Value.AppendText] writes. If a nested value has no JSON
// form, it returns the reason in angle brackets.
func (v Value) String() string {
	if v.Kind() == KindText {
		return v.Text()
	}
	text, err := v.AppendText(nil)
	if err != nil {
		return "<" + err.Error() + ">"
	}
	return string(text)
}

// AppendText appends v as it stands in a table's cell: null is empty, a date is
// YYYY-MM-DD, a time is RFC 3339, bytes are base64, and a list or record is JSON.
func (v Value) AppendText(dst []byte) ([]byte, error) {
	switch v.Kind() {
	case KindNull:
		return dst, nil
	case KindText:
		return append(dst, v.Text()...), nil
	case KindInt:
		return strconv.AppendInt(dst, v.num, 10), nil
	case KindDecimal:
		return v.Decimal().append(dst), nil
	case KindFloat:
		if f := v.Float(); !finite(f) {
			return strconv.AppendFloat(dst, f, 'g', -1, 64), nil
		}
		return jsontext.AppendFloat(dst, v.Float(), 64), nil
	case KindBool:
		return strconv.AppendBool(dst, v.Bool()), nil
	case KindDate:
		return v.Time().AppendFormat(dst, time.DateOnly), nil
	case KindTime:
		return v.Time().AppendFormat(dst, time.RFC3339Nano), nil
	case KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes()), nil
	default:
		return v.AppendJSON(dst)
	}
}

// AppendJSON appends v as JSON. A decimal is a number with all its digits;
// dates, times and bytes are strings. It fails, and alters nothing to succeed,
// on text that is not UTF-8 and on a float that is not finite.
func (v Value) AppendJSON(dst []byte) ([]byte, error) {
	switch v.Kind() {
	case KindNull:
		return append(dst, "null"...), nil
	case KindText:
		if text := v.Text(); plain(text) {
			return append(append(append(dst, '"'), text...), '"'), nil
		}
		return jsontext.AppendQuote(dst, v.Text())
	case KindInt, KindDecimal:
		return v.Decimal().append(dst), nil
	case KindDate, KindTime, KindBytes:
		dst, err := v.AppendText(append(dst, '"'))
		return append(dst, '"'), err
	case KindList:
		return appendList(dst, v.List())
	case KindRecord:
		return v.Record().appendJSON(dst)
	default:
		if v.Kind() == KindFloat && !finite(v.Float()) {
			return dst, fmt.Errorf("JSON has no number %v", v.Float())
		}
		return v.AppendText(dst)
	}
}

// MarshalJSON returns what [Value.AppendJSON] writes.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil) }

// MarshalJSON returns the record as a JSON object with its fields in order.
func (r *Record) MarshalJSON() ([]byte, error) { return r.appendJSON(nil) }

// plain reports whether JSON takes text as it is. Most text is, and looking at
// eight bytes at a time takes a third of the time that quoting it does.
func plain(text string) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var found uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64([]byte(text[:8]))
		found |= word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)
	}
	for _, c := range []byte(text) {
		if c-' ' >= utf8.RuneSelf-' ' || c == '"' || c == '\\' {
			return false
		}
	}
	return found&highs == 0
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func appendList(dst []byte, items []Value) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = item.AppendJSON(dst); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

func (r *Record) appendJSON(dst []byte) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, name := range r.Shape().names {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = jsontext.AppendQuote(dst, name); err == nil {
			dst, err = r.values[i].AppendJSON(append(dst, ':'))
		}
		if err != nil {
			return dst, fmt.Errorf("%s: %w", name, err)
		}
	}
	return append(dst, '}'), nil
}
