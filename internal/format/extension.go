package format

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// The formats, as a job file spells them.
const (
	CSV     = "csv"
	JSONL   = "jsonl"
	JSON    = "json"
	XML     = "xml"
	Lines   = "lines"
	Fixed   = "fixed"
	XLSX    = "xlsx"
	Parquet = "parquet"
)

// The compressions, as their extensions.
const (
	Gzip = ".gz"
	Zstd = ".zst"
)

var (
	formats    = []string{CSV, JSONL, JSON, XML, Fixed, Lines, XLSX, Parquet}
	extensions = map[string]string{
		".csv": CSV, ".tsv": CSV, ".jsonl": JSONL, ".ndjson": JSONL, ".json": JSON, ".xml": XML, ".txt": Lines, ".log": Lines,
		".xlsx": XLSX, ".xlsm": XLSX, ".parquet": Parquet,
	}
)

// Names lists the formats.
func Names() []string { return slices.Clone(formats) }

// IsPacked reports whether a format's files are not text, and are read as the text of package cells.
func IsPacked(name string) bool { return name == XLSX || name == Parquet }

// SplitName takes orders.CSV.gz apart into "orders", ".CSV" and ".gz".
func SplitName(path string) (stem, extension, compression string) {
	if last := filepath.Ext(path); strings.EqualFold(last, Gzip) || strings.EqualFold(last, Zstd) {
		path, compression = strings.TrimSuffix(path, last), last
	}
	extension = filepath.Ext(path)
	return strings.TrimSuffix(path, extension), extension, compression
}

// CompressionOf returns [Gzip], [Zstd] or "".
func CompressionOf(path string) string {
	_, _, compression := SplitName(path)
	return strings.ToLower(compression)
}

// FormatOf returns the format that was given or that columns by position imply, or else the one that path's extension names.
func (o Options) FormatOf(path string) (string, error) {
	if slices.Contains(formats, o.Format) {
		return o.Format, nil
	}
	if o.Format != "" {
		return "", fmt.Errorf("there is no format %q; use one of %s", o.Format, strings.Join(formats, ", "))
	}
	if o.AllLayouts() != nil {
		return Fixed, nil
	}
	_, extension, _ := SplitName(path)
	if name, ok := extensions[strings.ToLower(extension)]; ok {
		return name, nil
	}
	return "", fmt.Errorf("the extension of %q names no known format; set format to one of %s", path, strings.Join(formats, ", "))
}
