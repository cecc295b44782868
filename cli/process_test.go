//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche"
)

// folder is a working directory in which tranche runs as a real process.
type folder struct {
	*testing.T
	dir string
	env []string
}

func newFolder(t *testing.T) *folder {
	t.Parallel()
	return &folder{T: t, dir: t.TempDir()}
}

func (f *folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }
func (f *folder) write(name, text string) { f.must(os.WriteFile(f.path(name), []byte(text), 0o600)) }

// read returns "" if there is no such file.
func (f *folder) read(name string) string {
	text, _ := os.ReadFile(f.path(name))
	return string(text)
}

func (f *folder) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(f.Context(), program, args...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), f.env...)
	return cmd
}

// exits runs tranche to its end, and returns all that it printed.
func (f *folder) exits(status int, args ...string) string {
	f.Helper()
	cmd := f.command("tranche", args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		f.Fatalf("tranche %s: %s, want %d\n%s", strings.Join(args, " "), cmd.ProcessState, status, out)
	}
	return string(out)
}

func (f *folder) status(id string) (report tranche.Report) {
	f.Helper()
	f.must(json.Unmarshal([]byte(f.exits(0, "status", id, "--json")), &report))
	return report
}

// await asks another process's state until it is as wanted.
func (f *folder) await(id string, wanted func(tranche.Report) bool) {
	for !wanted(f.status(id)) {
		time.Sleep(20 * time.Millisecond)
	}
}

type process struct {
	*exec.Cmd
	log  *bufio.Reader
	said bytes.Buffer
}

// start returns once tranche has taken up its run, or has ended.
func (f *folder) start(args ...string) *process {
	p := &process{Cmd: f.command("tranche", args...)}
	log, err := p.StderrPipe()
	f.must(err)
	f.must(p.Start())
	p.log = bufio.NewReader(io.TeeReader(log, &p.said))
	p.awaitLine(" job=")
	return p
}

func (p *process) awaitLine(with string) {
	for {
		if line, err := p.log.ReadString('\n'); err != nil || strings.Contains(line, with) {
			return
		}
	}
}

// wait returns the exit status, or -1 if the process was killed.
func (p *process) wait() int {
	_, _ = io.Copy(io.Discard, p.log)
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}
