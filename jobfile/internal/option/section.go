package option

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/nearest"
)

// Key declares one key of a map that is read into a T.
type Key[T any] struct {
	Entry
	read func(*T, Node)
}

// Entry is a key as the reference shows it.
type Entry struct {
	Name, Takes, Help string
	Needed            bool
}

// Of declares a key. Set is called only with a value that has no mistake.
func Of[T, V any](name string, value Value[V], help string, set func(*T, V)) Key[T] {
	return Key[T]{Entry{Name: name, Takes: value.Takes, Help: help}, func(into *T, n Node) {
		if v, ok := value.Parse(n); ok {
			set(into, v)
		}
	}}
}

// Required makes leaving the key out a mistake.
func (k Key[T]) Required() Key[T] {
	k.Needed = true
	return k
}

// Section is the keys of one kind of map. They are read in the order of their declaration.
type Section[T any] struct {
	Title string
	Keys  []Key[T]
}

// Given has the values of the keys that a map has.
type Given map[string]Node

// Has reports whether a key was given, rightly or not.
func (g Given) Has(name string) bool {
	_, ok := g[name]
	return ok
}

// OneOf notes a mistake unless the map n has exactly one of two keys.
func (g Given) OneOf(n Node, a, b string) {
	switch {
	case g.Has(a) && g.Has(b):
		g[b].Mistake("give %s or %s, not both", a, b)
	case g != nil && !g.Has(a) && !g.Has(b):
		n.Mistake("%s needs the key %q or %q", n.key, a, b)
	}
}

// Needs notes a mistake if a key is given without the one that it depends on.
func (g Given) Needs(key, other string) {
	if g.Has(key) && !g.Has(other) {
		g[key].Mistake("%s goes only with %s", key, other)
	}
}

// Read reads a map, and notes its unknown and missing keys. It returns nil if n is no map.
func (s Section[T]) Read(n Node, into *T) Given {
	var names []string
	for _, key := range s.Keys {
		names = append(names, key.Name)
	}
	pairs, ok := n.Pairs("a map with keys such as " + strings.Join(names[:min(len(names), 3)], ", "))
	if !ok {
		return nil
	}
	given := Given{}
	var meant []string
	for _, pair := range pairs {
		if slices.Contains(names, pair.Name) {
			given[pair.Name] = pair.Value
			continue
		}
		advice := nearest.Hint(pair.Name, names)
		switch {
		case advice != "":
			meant = append(meant, nearest.Name(pair.Name, names))
		case n.StrayComma(pair):
			advice = "; inside { }, a value that holds a comma needs quotes"
		default:
			advice = "; the keys here are " + nearest.List(names)
		}
		pair.Key.Mistake("unknown key %q%s", pair.Name, advice)
	}
	for _, key := range s.Keys {
		if value, ok := given[key.Name]; ok {
			key.read(into, value)
		} else if key.Needed && !slices.Contains(meant, key.Name) {
			n.Mistake("%s needs the key %q", n.key, key.Name)
		}
	}
	return given
}

// Reference returns the section as a heading and a table, in Markdown.
func (s Section[T]) Reference() string {
	var page strings.Builder
	fmt.Fprintf(&page, "## %s\n\n| key | takes | meaning |\n| --- | --- | --- |\n", s.Title)
	for _, key := range s.Keys {
		if key.Needed {
			key.Help = "Required. " + key.Help
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", key.Name, key.Takes, strings.ReplaceAll(key.Help, "|", `\|`))
	}
	return page.String() + "\n"
}
