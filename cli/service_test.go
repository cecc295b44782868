//go:build unix

package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// call is a request as a service saw it.
type call struct {
	*http.Request
	body    string
	arrived time.Time
	// number counts the service's calls from 1.
	number int
}

type service struct {
	*httptest.Server
	mu    sync.Mutex
	calls []call
}

// newService returns one that has not been started.
func (f *folder) newService(answer func(http.ResponseWriter, call)) *service {
	s := new(service)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its sender was killed
		}
		s.mu.Lock()
		c := call{r, string(body), time.Now(), len(s.calls) + 1}
		s.calls = append(s.calls, c)
		s.mu.Unlock()
		if answer != nil {
			answer(w, c)
		}
	}))
	f.Cleanup(s.Close)
	return s
}

// serve starts a service, which jobs find at ${env.URL}.
func (f *folder) serve(answer func(http.ResponseWriter, call)) *service {
	s := f.newService(answer)
	s.Start()
	f.env = append(f.env, "URL="+s.URL)
	return s
}

func (s *service) seen() []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// log has a line for each call.
func (s *service) log(line func(call) string) string {
	var lines []string
	for _, c := range s.seen() {
		lines = append(lines, line(c))
	}
	return strings.Join(lines, "\n")
}

func bodyOf(c call) string { return c.body }

// job writes job.yaml: a step with these keys over in.jsonl, whose records are {"n":1} and so on.
func (f *folder) job(records int, keys string) {
	var lines strings.Builder
	for n := range records {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", n+1)
	}
	f.write("in.jsonl", lines.String())
	f.step("read: {file: {path: in.jsonl}}\n" + keys)
}

func (f *folder) step(keys string) {
	if !strings.Contains(keys, "retry:") {
		keys += "\nretry: {attempts: 3, backoff: 1ms}"
	}
	f.write("job.yaml", "name: test\nsteps:\n  - name: send\n    "+strings.ReplaceAll(keys, "\n", "\n    ")+"\n")
}

// run runs job.yaml as the run r, and checks that it says each of these things.
func (f *folder) run(status int, says ...string) string {
	f.Helper()
	said := f.exits(status, "run", "job.yaml", "--id", "r")
	for _, text := range says {
		if !strings.Contains(said, text) {
			f.Errorf("it does not say %q:\n%s", text, said)
		}
	}
	return said
}

func (f *folder) counts(written, failed int64) {
	f.Helper()
	if got := f.status("r").Counts; got.Written != written || got.Failed != failed {
		f.Errorf("got %+v, want %d written and %d failed", got, written, failed)
	}
}

func (f *folder) same(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
