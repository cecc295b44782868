package file

import (
	"unsafe"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/format"
	"github.com/tranche/tranche/record"
)

type cut[T any] struct {
	source *source[T]
	// Only what is fixed once the head is read may be used of file: the reader goes on changing the rest.
	file       *openFile
	data       []byte
	start, end mark
	rows       []row
	progress   float64
	decoder    format.Decoder
}

// row is a record's place in its cut's data.
type row struct {
	start, end, next int32
	lines            int32
	line             int64
}

func (c *cut[T]) Len() int { return len(c.rows) }

// Size counts the records that decoding will make, which can outweigh their text.
func (c *cut[T]) Size() int {
	values := len(c.file.head.Names) + format.Spare
	return len(c.data) + len(c.rows)*(values*int(unsafe.Sizeof(record.Value{}))+int(unsafe.Sizeof(row{})))
}

func (c *cut[T]) Progress() float64 { return c.progress }

func (c *cut[T]) Decode(i int) (T, error) {
	if c.decoder == nil {
		c.decoder = c.file.codec.Decoder(len(c.rows))
	}
	// The data never changes, so the records' text can be the data itself.
	text := c.data[c.rows[i].start:c.rows[i].end]
	return c.source.decode(c.decoder, unsafe.String(unsafe.SliceData(text), len(text)), c.file.charset)
}

// Cursor leaves the header uncommitted until a record is, so that it can still be mended.
func (c *cut[T]) Cursor(n int) []byte {
	at := c.file.base
	switch n {
	case len(c.rows):
		at.mark = c.end
	case 0:
		at.mark = c.start
	default:
		last := c.rows[n-1]
		at.mark = mark{c.start.Offset + int64(last.next), last.line + int64(last.lines), c.start.Sum.with(c.data[:last.next])}
	}
	return marshal(at)
}

func (c *cut[T]) Origin(i int) tranche.Origin {
	r := c.rows[i]
	return tranche.Origin{File: c.file.path, Line: r.line, Raw: string(c.data[r.start:r.end]), Layout: c.file.layout}
}
