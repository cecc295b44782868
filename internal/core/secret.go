package core

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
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

// Concealer replaces each secret with its name, behind a mark that no text holds by chance. [Reveal] undoes that.
func Concealer(mark string) *strings.Replacer {
	var pairs [][]string
	secrets.names.Range(func(value, name any) bool {
		pairs = append(pairs, []string{value.(string), mark + checkOf(mark, value.(string)) + name.(string)})
		return true
	})
	slices.SortFunc(pairs, func(a, b []string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	return strings.NewReplacer(slices.Concat(pairs...)...)
}

// checkOf is long enough to show that a secret has changed, and too short to confirm a guess at it.
func checkOf(mark, value string) string {
	return fmt.Sprintf("%.2x", sha256.Sum256([]byte(mark+value)))
}

var concealed = regexp.MustCompile(`^([0-9a-f]{4})\$\{env\.([^}]+)\}`)

// Reveal puts the secrets back as the environment has them now. It also names those that were different.
func Reveal(mark, text string) (revealed string, changed []string) {
	parts := strings.Split(text, mark)
	for i, part := range parts[1:] {
		found := concealed.FindStringSubmatch(part)
		if found == nil {
			parts[i+1] = mark + part
			continue
		}
		value := os.Getenv(found[2])
		if Secret(found[0][len(found[1]):], value); checkOf(mark, value) != found[1] {
			changed = append(changed, found[2])
		}
		parts[i+1] = value + part[len(found[0]):]
	}
	return strings.Join(parts, ""), changed
}

// Redact makes a message fit to be shown or stored: it hides the secrets, and the password of every URL.
func Redact(message string) string {
	if replacer := secrets.replacer.Load(); replacer != nil {
		message = replacer.Replace(message)
	}
	return Mask(message)
}
