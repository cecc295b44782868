package starter

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tranche/tranche/internal/format"
)

const (
	// outlined is how much of a document is searched for its records.
	outlined = 32 << 20
	// mostPaths bounds what is remembered of a file whose names are data.
	mostPaths = 2000
)

// branch is all of a document's elements or members at one path.
type branch struct {
	name, path string
	children   []*branch
	// repeats is set for an element with a sibling of its name, and for a list. Holds is set if they have fields.
	repeats, holds bool
	tokens         int
}

// outline builds the tree of branches.
type outline struct {
	open  []*branch
	paths int
}

func (o *outline) top() *branch { return o.open[len(o.open)-1] }

func (o *outline) enter(name string) {
	parent := o.top()
	i := slices.IndexFunc(parent.children, func(b *branch) bool { return b.name == name })
	b := &branch{name: name, path: strings.TrimPrefix(parent.path+"/"+name, "/")}
	if parent.holds = true; i >= 0 {
		b = parent.children[i]
	} else if o.paths++; o.paths < mostPaths {
		parent.children = append(parent.children, b)
	}
	o.open = append(o.open, b)
	for _, above := range o.open {
		above.tokens++
	}
}

func (o *outline) leave() { o.open = o.open[:len(o.open)-1] }

// repeated returns the outermost branches below b that could be records, the largest first.
func (b *branch) repeated() (found []*branch) {
	for _, child := range b.children {
		if child.repeats && child.holds {
			found = append(found, child)
		} else {
			found = append(found, child.repeated()...)
		}
	}
	slices.SortStableFunc(found, func(x, y *branch) int { return cmp.Compare(y.tokens, x.tokens) })
	return found
}

// alone returns the path of the first element that has fields and is its parent's only child, as a lone record is.
func (b *branch) alone() string {
	for _, child := range b.children {
		if path := child.alone(); path != "" && len(child.children) == 1 {
			return path
		}
	}
	if len(b.children) == 1 && b.children[0].holds {
		return b.children[0].path
	}
	return ""
}

// lists adds the names of the elements below b that repeat.
func (b *branch) lists(names []string) []string {
	for _, child := range b.children {
		if child.repeats && !slices.Contains(names, child.name) {
			names = append(names, child.name)
		}
		names = child.lists(names)
	}
	return names
}

// findRecords leaves any flaw for the source to report.
func (d *draft) findRecords(text io.Reader) error {
	root, limited := new(branch), io.LimitReader(text, outlined)
	o := &outline{open: []*branch{root}}
	if d.Format == format.XML {
		o.readXML(limited)
	} else if o.readJSON(limited) {
		d.Format = format.JSONL
		return nil
	}
	found := root.repeated()
	switch {
	case root.repeats:
		return nil
	case found == nil && d.Format == format.JSON:
		return errors.New("the document has no list of objects; if it has one object on each line, use --format jsonl")
	case found == nil:
		d.Records = root.alone()
		d.note("records", "Unsure: no element with fields repeats. Without this key, the records are the root's children.")
		return nil
	}
	var others []string
	for _, b := range slices.Concat(found[1:], found[0].repeated()) {
		others = append(others, b.path)
	}
	if d.Records = found[0].path; others != nil {
		d.note("records", "Unsure: the records could also be %s.", format.QuoteAll(others))
	}
	if d.Format == format.XML {
		d.Lists = found[0].lists(nil)
	}
	return nil
}

func (o *outline) readXML(text io.Reader) {
	tokens := xml.NewDecoder(text)
	tokens.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	// seen has the children so far of each open element.
	var seen []map[*branch]bool
	for len(seen) <= format.MaxDepth {
		token, err := tokens.Token()
		switch e := token.(type) {
		case xml.StartElement:
			if seen != nil {
				o.enter(e.Name.Local)
				b, siblings := o.top(), seen[len(seen)-1]
				b.repeats, b.holds, siblings[b] = b.repeats || siblings[b], b.holds || len(e.Attr) > 0, true
			}
			seen = append(seen, map[*branch]bool{})
		case xml.EndElement:
			if seen = seen[:len(seen)-1]; len(seen) == 0 {
				return
			}
			o.leave()
		}
		if err != nil {
			return
		}
	}
}

// readJSON reports whether a second value follows the first.
func (o *outline) readJSON(text io.Reader) bool {
	tokens := jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true))
	return o.readValue(tokens) && tokens.PeekKind() == '{'
}

func (o *outline) readValue(tokens *jsontext.Decoder) bool {
	token, err := tokens.ReadToken()
	kind := token.Kind()
	if err != nil || kind != '{' && kind != '[' {
		return err == nil
	}
	o.top().repeats = o.top().repeats || kind == '['
	for next := tokens.PeekKind(); next != '}' && next != ']'; next = tokens.PeekKind() {
		if kind == '{' {
			name, err := tokens.ReadToken()
			if err != nil {
				return false
			}
			o.enter(name.String())
		}
		if tokens.StackDepth() > format.MaxDepth || !o.readValue(tokens) {
			return false
		}
		if kind == '{' {
			o.leave()
		}
	}
	_, err = tokens.ReadToken()
	return err == nil
}
