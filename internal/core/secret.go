package core

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// shortestSecret keeps a value such as 1 or true from being replaced all over a message.
const shortestSecret = 6

// secrets belong to the process, as its environment does.
var secrets struct {
	mu       sync.Mutex
	names    sync.Map // from a value to what stands for it
	replacer atomic.Pointer[strings.Replacer]
}

// Secret makes [Redact] show name in place of value from now on.
func Secret(name, value string) {
	if _, known := secrets.names.Load(value); known || len(value) < shortestSecret {
		return
	}
	secrets.mu.Lock()
	defer secrets.mu.Unlock()
	spellings := map[string]string{}
	add := func(value, name any) bool {
		text := value.(string)
		quoted := strconv.Quote(text)
		for _, spelling := range []string{text, quoted[1 : len(quoted)-1], url.QueryEscape(text), url.PathEscape(text)} {
			spellings[spelling] = name.(string)
		}
		return true
	}
	add(value, name)
	secrets.names.Range(add)
	var pairs []string
	for _, spelling := range slices.SortedFunc(maps.Keys(spellings), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, spelling, spellings[spelling])
	}
	secrets.replacer.Store(strings.NewReplacer(pairs...))
	secrets.names.Store(value, name)
}

// Concealer replaces each secret with its name behind a mark that no text holds by chance. [Revealer] undoes that.
func Concealer(mark string) *strings.Replacer {
	return replacerOf(func(value, name string) []string { return []string{value, mark + name} })
}

// Revealer puts back the secrets that this process knows.
func Revealer(mark string) *strings.Replacer {
	return replacerOf(func(value, name string) []string { return []string{mark + name, value} })
}

func replacerOf(pair func(value, name string) []string) *strings.Replacer {
	var pairs [][]string
	secrets.names.Range(func(value, name any) bool {
		pairs = append(pairs, pair(value.(string), name.(string)))
		return true
	})
	slices.SortFunc(pairs, func(a, b []string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	return strings.NewReplacer(slices.Concat(pairs...)...)
}

// Redact makes a message fit to be shown or stored: it hides the secrets, and the password of every URL.
func Redact(message string) string {
	if replacer := secrets.replacer.Load(); replacer != nil {
		message = replacer.Replace(message)
	}
	return Mask(message)
}
