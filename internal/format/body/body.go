// Package body lays records out as one message, and reads a reply.
package body

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/internal/format/jsonl"
	"github.com/tranche/tranche/record"
)

// Options says how records become a message.
type Options struct {
	// Format is a file format's name. The default is JSON or, with Envelope, the format that the records were read from.
	Format string
	// Envelope puts the records back into the document that they came from.
	Envelope bool
	// Single is for one record that stands alone, and not in a list.
	Single bool
	// Fragment leaves out an XML declaration, for a message that goes inside another.
	Fragment bool
	// Root and Element name the XML elements that the records do not name themselves.
	Root, Element string
}

// Encode returns the message in UTF-8, and its media type. An error that is a record's fault is a
// rejection, which points to that record. So is one that says that the records cannot share a message.
func Encode(o Options, records []*record.Record) (data []byte, mediaType string, err error) {
	if name := cmp.Or(o.Format, "json"); name != "json" || o.Envelope {
		return nil, "", errors.New("a message can only be JSON")
	}
	for i, r := range records {
		if data, err = record.Nested(r).AppendJSON(append(data, ',')); err != nil {
			return nil, "", &core.Fault{Class: core.Rejected, Row: i + 1, Err: err}
		}
	}
	if o.Single {
		return data[1:], "application/json", nil
	}
	data[0] = '['
	return append(data, ']'), "application/json", nil
}

// Parse returns a reply's value: that of its JSON, that of its XML's root element, null if it is empty, and otherwise its text.
// It fails only if the reply is not what its media type says.
func Parse(mediaType string, data []byte) (record.Value, error) {
	text := strings.TrimSpace(string(data))
	if text == "" {
		return record.Value{}, nil
	}
	v, err := jsonl.ParseValue(text)
	switch {
	case err == nil:
		return v, nil
	case strings.Contains(mediaType, "json"):
		return v, fmt.Errorf("the reply is not JSON: %w", err)
	}
	return record.Text(string(data)), nil
}
