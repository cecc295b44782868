package file_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/connector/file"
	"github.com/tranche/tranche/ledger/sqlite"
	"github.com/tranche/tranche/record"
)

// folder makes a new one the working directory, and writes these files in it.
func folder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		put(t, name, text)
	}
}

// put writes text, compressed as the name says.
func put(t *testing.T, name, text string) {
	t.Helper()
	putRaw(t, name, compressed(t, name, text))
}

func putRaw(t *testing.T, name string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, data, 0o600))
}

func compressed(t *testing.T, name, text string) []byte {
	var out bytes.Buffer
	var archive io.WriteCloser
	var err error
	switch filepath.Ext(name) {
	case ".gz":
		named := gzip.NewWriter(&out)
		named.Name, archive = name, named
	case ".zst":
		archive, err = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1))
		must(t, err)
	default:
		return []byte(text)
	}
	_, err = io.WriteString(archive, text)
	must(t, errors.Join(err, archive.Close()))
	return out.Bytes()
}

// wantFile compares a file's text, decompressed as its name says.
func wantFile(t *testing.T, name, want string) {
	t.Helper()
	data, err := os.ReadFile(name)
	must(t, err)
	switch filepath.Ext(name) {
	case ".gz":
		archive, err := gzip.NewReader(bytes.NewReader(data))
		must(t, err)
		data, err = io.ReadAll(archive)
		must(t, err)
	case ".zst":
		archive, err := zstd.NewReader(nil)
		must(t, err)
		defer archive.Close()
		data, err = archive.DecodeAll(data, nil)
		must(t, err)
	}
	if string(data) != want {
		t.Errorf("%s holds %q, want %q", name, data, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

// records returns a source's records as JSON, and stops at the first error.
func records(t *testing.T, path string, opts ...file.Option) (all string, _ error) {
	reader, err := file.Read[*record.Record](path, opts...).Open(t.Context(), nil)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	var text strings.Builder
	for {
		cut, err := reader.Cut(t.Context(), 1000)
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return text.String(), err
		}
		for i := range cut.Len() {
			r, err := cut.Decode(i)
			if err != nil {
				return text.String(), err
			}
			text.WriteString(r.String())
		}
	}
}

// run copies a source to a sink in chunks of two, or goes on with the run that the working directory has.
func run[T any](t *testing.T, source tranche.Source[T], sink tranche.Sink[T]) error {
	return runFlow(t, tranche.From(source), sink)
}

func runFlow[T any](t *testing.T, flow tranche.Flow[T], sink tranche.Sink[T], opts ...tranche.StepOption) error {
	ledger, err := sqlite.Open(t.Context(), "ledger/ledger.db")
	must(t, err)
	defer ledger.Close()
	step := flow.To("out", sink).Step("copy", append(opts, tranche.Chunk(2))...)
	_, err = tranche.NewEngine(ledger).Run(t.Context(), tranche.Job{Name: "copy", Steps: []tranche.Step{step}}, nil)
	return err
}
