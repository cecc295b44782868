package format

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Decompress returns what data holds under a compression, which may be "", and a function that frees its memory.
func Decompress(data io.Reader, compression string) (_ io.Reader, release func(), err error) {
	switch compression {
	case Gzip:
		data, err = gzip.NewReader(data)
	case Zstd:
		archive, err := zstd.NewReader(data, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, func() {}, err
		}
		return archive, archive.Close, nil
	}
	return data, func() {}, err
}
