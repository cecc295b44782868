package cli

import (
	"io"
	"log/slog"
	"os"

	"golang.org/x/term"

	"github.com/tranche/tranche/internal/core"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// newLog leaves out the time and the usual level for someone who is watching.
func newLog(w io.Writer, watched bool) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, logOptions(watched)))
}

func newJSONLog(w io.Writer) *slog.Logger { return slog.New(slog.NewJSONHandler(w, logOptions(false))) }

func logOptions(watched bool) *slog.HandlerOptions {
	return &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		switch kind := attr.Value.Kind(); {
		case watched && (attr.Key == slog.TimeKey || attr.Key == slog.LevelKey && attr.Value.Any() == slog.LevelInfo):
			return slog.Attr{}
		case kind == slog.KindString, kind == slog.KindAny:
			return slog.String(attr.Key, core.Redact(attr.Value.String()))
		}
		return attr
	}}
}
