package jobfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/expression"
	"github.com/tranche/tranche/record"
)

// guard keeps what a caller from outside has given from choosing a place that the job has not offered.
type guard struct {
	names *names
	// given has the caller's parameters, and id the run's id if the caller may have chosen it.
	given map[string]string
	id    string
}

// foreign returns the caller's values that an expression uses, and what to call them. A
// parameter that its enum, its pattern or its type holds in, or that has its default, is the job's own.
func (g *guard) foreign(uses expression.Uses) (values []string, name string) {
	for _, use := range uses.Variables {
		if use.Name == "run" && (use.Member == "id" || use.Member == "") && g.id != "" {
			values, name = append(values, g.id), "the run's id"
		}
		for _, p := range g.names.params {
			text, given := g.given[p.name]
			free := p.enum == nil && p.pattern == nil && p.kind.Kind == record.KindText && (p.fallback == nil || *p.fallback != text)
			if use.Name == "params" && (use.Member == p.name || use.Member == "") && given && free {
				values, name = append(values, text), "the parameter "+p.name
			}
		}
	}
	return values, name
}

// placeChecks has, for each key that names a place, the check of a text whose foreign part starts after before.
var placeChecks = map[string]func(before, text string) error{
	"path": checkPath, "file": checkPath, "ca": checkPath, "cert": checkPath, "key": checkPath, "credentials": checkPath, "nkey": checkPath,
	"url": checkURL, "an item of url": checkURL, "nats": checkURL, "an item of nats": checkURL, "token_url": checkURL, "next": checkArgument,
	"an item of exec": checkArgument, "an item of command": checkArgument,
	programKey: func(string, string) error { return errors.New("it would choose the program") },
}

// admit implements [option.Document.Admit].
func (g *guard) admit(key string, pieces []expression.Piece) error {
	check := placeChecks[key]
	for i := 0; key == "subject" && i < len(pieces); i++ {
		if values, name := g.foreign(pieces[i].Uses); slices.ContainsFunc(values, func(v string) bool { return strings.ContainsAny(v, ".*>$") }) {
			return refusal(name, errors.New("it would choose more than one word of a subject"))
		}
	}
	if check == nil {
		return nil
	}
	var before, text, blamed string
	for _, piece := range pieces {
		values, name := g.foreign(piece.Uses)
		if values != nil && blamed == "" {
			before, blamed = text, name
		}
		if piece.Known {
			text += piece.Text
			continue
		}
		// What it comes to is known only in the run, so each value must be harmless by itself.
		for _, value := range values {
			if err := check(text, text+value); err != nil {
				return refusal(name, err)
			}
		}
		text += "x"
	}
	if blamed == "" {
		return nil
	}
	return refusal(blamed, check(before, text))
}

func refusal(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s is refused: %w; an enum or a pattern in the job can allow that for a parameter", name, err)
}

// checkPath keeps a path within the folder that the job's own part of it names, and off tranche's files there.
func checkPath(before, path string) error {
	own, _ := filepath.Split(before)
	below := filepath.Clean(path[len(own):])
	matches, _ := filepath.Glob(path) // a bad pattern fails the run
	outside := func(path string) bool {
		rel, err := filepath.Rel(resolve(own), resolve(path))
		return err != nil || !filepath.IsLocal(rel)
	}
	hidden := func(name string) bool { return strings.HasPrefix(name, ".") }
	isYAML := func(path string) bool {
		return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
	}
	given := strings.Split(filepath.ToSlash(below), "/")
	barred := func(match string) bool {
		names := strings.Split(filepath.ToSlash(match), "/")
		last := len(names) - 1
		// A source's glob passes by hidden files, but not hidden folders.
		return slices.ContainsFunc(names[max(0, len(names)-len(given)):last], hidden) || !hidden(names[last]) && (isYAML(match) || isYAML(resolve(match)))
	}
	switch {
	case !filepath.IsLocal(below) || slices.Contains(strings.Split(filepath.ToSlash(path[len(own):]), "/"), "..") || slices.ContainsFunc(append(matches, path), outside):
		return errors.New("it would lead a path out of its folder")
	case slices.ContainsFunc(given, hidden), isYAML(path), slices.ContainsFunc(matches, barred):
		return errors.New("it would name a hidden file or a job file")
	}
	return nil
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path) // without a working directory, nothing runs
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if target, err := os.Readlink(path); err == nil && !filepath.IsLocal(target) {
		return string(filepath.Separator) // it dangles, and may lead anywhere
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolve(dir), filepath.Base(path))
	}
	return path
}

var (
	// webHost matches up to the character that ends an HTTP address's host.
	webHost = regexp.MustCompile(`(?i)^\s*https?://[^/?#\\]+[/?#]`)
	// databaseName matches another address up to its options, which can name a host too.
	databaseName = regexp.MustCompile(`^\w+://[^/?#,]+/[^?#,]*$`)
	plainName    = regexp.MustCompile(`^[\w.-]*(\?|$)`)
)

func checkURL(before, url string) error {
	if own, ok := strings.CutPrefix(before, "sqlite:"); ok {
		return checkPath(own, url[len("sqlite:"):])
	}
	if host := webHost.FindString(url); host != "" && len(host) <= len(before)+1 {
		return nil
	}
	if rest := url[len(before):]; databaseName.MatchString(before) && plainName.MatchString(rest) && !strings.Contains(strings.ToLower(rest), "host") {
		return nil
	}
	return errors.New("it would choose a URL's host")
}

// checkArgument refuses text that a program would take for a place outside the folder.
func checkArgument(before, text string) error {
	foreign := text[len(before):]
	starts := !strings.ContainsAny(before[strings.LastIndexAny(before, " =")+1:], `/\`)
	switch {
	case slices.Contains(strings.Split(filepath.ToSlash(foreign), "/"), ".."), starts && filepath.IsAbs(foreign):
		return errors.New("it would lead a path out of its folder")
	case strings.Contains(text, "://") && checkURL(before[max(0, strings.LastIndex(before, "http")):], text[max(0, strings.LastIndex(before, "http")):]) != nil:
		return errors.New("it would choose a URL's host")
	}
	return nil
}
