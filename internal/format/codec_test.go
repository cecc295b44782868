package format_test

import (
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/format"
)

func TestALineEndsAtTheSamePlaceWhereverTheBufferDoes(t *testing.T) {
	for _, length := range []int{0, 1, 510, 511, 512, 513, 1024} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			data := []byte(strings.Repeat("x", length) + end + "y\r\n")
			want := format.Row{End: length, Next: length + len(end), Lines: 1}
			for n := 1; n <= len(data); n++ {
				if got, ok := format.SplitLine(data[:n], false); ok && got != want || !ok && n > want.Next {
					t.Fatalf("%d bytes and %q, cut at %d: got %+v, %v", length, end, n, got, ok)
				}
			}
		}
	}
}

func TestTheLastLineNeedsNoEnd(t *testing.T) {
	for data, want := range map[string]format.Row{"ab": {End: 2, Next: 2}, "ab\r": {End: 2, Next: 3, Lines: 1}} {
		if got, ok := format.SplitLine([]byte(data), true); !ok || got != want {
			t.Errorf("%q: got %+v, %v", data, got, ok)
		}
	}
}

func TestTextInAnotherEncodingIsRefused(t *testing.T) {
	wantError(t, format.CheckText("W\xe4hler", format.Charset{}), `the text near "W\xe4hler" is not UTF-8; set encoding`)
	wantError(t, format.CheckText("W\ufffdhler", format.Charset{Legacy: true}), "mean nothing in the given encoding")
	if err := format.CheckText("W\ufffdhler", format.Charset{}); err != nil {
		t.Errorf("UTF-8 may hold U+FFFD of its own: %v", err)
	}
}
