//go:build unix

package cli

import (
	"os"
	"strings"
	"testing"
)

// checkedLoad has a task that names the file, and waits for the file go, before the step that reads it.
var checkedLoad = strings.Replace(loadJob, "steps: [",
	`steps: [{name: c, exec: [test, -s, "${params.input}", -a, -e, go], retry: {attempts: 100000, backoff: 10ms, max_backoff: 10ms}}, `, 1)

func (s *serving) untilRuns(status string, n int) {
	s.Helper()
	s.until("runs are "+status, func() bool { return len(s.runs("status="+status)) >= n })
}

func (s *serving) mustHave(runs int, rows string) {
	s.Helper()
	if s.same(s.rows("out.db"), rows); len(s.runs("")) != runs {
		s.Fatal(s.runs(""))
	}
}

// rewrite writes a file in place, later than its marker by the file system's clock.
func (f *folder) rewrite(name, marker, text string) {
	old, err := os.Stat(f.path(marker))
	f.must(err)
	f.until("the clock has moved", func() bool {
		f.write("clock", "x")
		now, err := os.Stat(f.path("clock"))
		return err == nil && now.ModTime().After(old.ModTime())
	})
	f.write(name, text)
}

func TestARunWaitsForAFileThatIsWrittenAgain(t *testing.T) {
	f := newFolder(t)
	f.jobs("load", checkedLoad+`triggers: [{watch: {path: "inbox/*.csv", param: input, ready: .done, done: archive}}]`)
	f.drop("a.csv", "1")
	f.write("inbox/a.done", "")
	s := f.server()
	s.untilRuns("running", 1)
	f.rewrite("inbox/a.csv", "inbox/a.done", "n\n1\n2\n")
	s.untilRuns("stopped", 1)
	f.write("go", "")
	f.write("inbox/a.csv", "n\n1\n2\n3\n")
	f.write("inbox/a.done", "")
	s.until("it is archived", func() bool { return f.has("archive/a.csv") })
	s.mustHave(1, "1 2 3")
}

func TestAMendedFileStaysItsRunsThoughATaskNamesItFirst(t *testing.T) {
	f := newFolder(t)
	f.jobs("load", checkedLoad+`triggers: [{watch: {path: "inbox/*.csv", param: input, settle: 0s, done: archive}}]`)
	f.write("go", "")
	f.drop("a.csv", "1", "2", "bad")
	s := f.server()
	s.untilRuns("failed", 1)
	f.drop("a.csv", "1", "2", "3")
	s.until("it is archived", func() bool { return f.has("archive/a.csv") })
	s.mustHave(1, "1 2 3")
}

func TestAnEditedGlobKnowsWhatWasLoaded(t *testing.T) {
	f := newFolder(t)
	watch := func(glob string) {
		f.jobs("load", loadJob+`triggers: [{watch: {path: "`+glob+`", param: input, settle: 0s}}]`)
	}
	watch("inbox/*.csv")
	f.drop("a.csv", "1")
	f.drop("b.tsv", "2")
	s := f.server()
	s.untilRuns("completed", 1)
	watch("inbox/*sv")
	s.untilRuns("completed", 2)
	s.mustHave(2, "1 2")
}

func TestAnOldMarkerDoesNotCountForTheNextFile(t *testing.T) {
	f := newFolder(t)
	f.jobs("load", loadJob+`triggers: [{watch: {path: "inbox/*.csv", param: input, ready: .done}}]`)
	f.drop("a.csv", "1")
	f.write("inbox/a.done", "")
	s := f.server()
	s.untilRuns("completed", 1)
	f.rewrite("inbox/a.csv", "inbox/a.done", "n\n2\n")
	s.untilSaid("is older than the file")
	f.write("inbox/a.csv", "n\n2\n3\n")
	f.write("inbox/a.done", "")
	s.untilRuns("completed", 2)
	s.mustHave(2, "1 2 3")
}

func TestAFileThatCannotBeArchivedHoldsUpNoOther(t *testing.T) {
	f := newFolder(t)
	f.jobs("load", loadJob+`triggers: [{watch: {path: "inbox/*.csv", param: input, settle: 0s, done: archive}}]`)
	long := strings.Repeat("a", 250) + ".csv"
	f.must(os.Mkdir(f.path("archive"), 0o777))
	f.write("archive/"+long, "")
	f.drop(long, "1")
	s := f.server()
	s.untilSaid("too long")
	f.drop("b.csv", "2")
	s.until("the next is archived", func() bool { return f.has("archive/b.csv") })
}
