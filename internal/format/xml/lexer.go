package xml

import (
	"strings"

	"github.com/tranche/tranche/internal/format/document"
)

func (z *scanner) Next(text string, atEOF bool, s *document.State) (t document.Token, err error) {
	z.s, z.err = text, nil
	i, depth := document.SkipSpace(text, 0), len(s.Open)
	t.Start = i
	switch rest := text[i:]; {
	case rest == "" && depth == 0 && s.Rooted && atEOF:
		t.Kind, t.End = document.End, i
	case rest == "" || rest == "<":
		t.Start, t.End = 0, z.short()
	case rest[0] != '<' && depth > 0:
		t.Kind, t.Start, t.End = document.Text, 0, z.text(0, '<', plainText)
	case depth == 0 && (rest[0] != '<' || rest[1] == '/' || strings.HasPrefix(rest, "<![")):
		z.fail(i, "%s stands outside the root element", z.near(i))
	case rest[1] == '/':
		t.Kind, t.End = document.Close, z.endTag(i, s.Open[depth-1].Tag)
	case i == 0 && !s.Begun && startsDeclaration(rest):
		t.Kind, t.End = document.Remark, z.declaration()
	case !s.Rooted && strings.HasPrefix(rest, "<!DOCTYPE"):
		t.Kind, t.End = document.Remark, z.doctype(i)
	case strings.HasPrefix(rest, "<!["):
		t.Kind, t.End = document.Text, z.special(i)
	case rest[1] == '!' || rest[1] == '?':
		t.Kind, t.End = document.Remark, z.special(i)
	case depth == 0 && s.Rooted:
		z.fail(i, "%s is a second root element; give each document a file of its own", z.near(i))
	default:
		var whole bool
		if t.End, t.Tag, whole = z.startTag(i); !whole {
			t.Kind = document.Open
		}
		t.Name = localName(t.Tag)
	}
	return t, z.err
}

func (z *scanner) Whole(text string, open document.Token) (int, error) {
	z.s, z.err = text, nil
	end := z.content(open.End, open.Tag)
	return end, z.err
}

// doctype passes a document type, and takes no notice of what it declares or refers to.
func (z *scanner) doctype(i int) int {
	for depth := 0; i != failed; {
		switch rest := z.s[i:]; {
		case rest == "":
			return z.short()
		case rest[0] == '"' || rest[0] == '\'':
			i = z.until(i+1, rest[:1])
		case strings.HasPrefix(rest, "<!--"):
			i = z.special(i)
		case rest[0] == '<':
			i, depth = i+1, depth+1
		case rest[0] == '>':
			if i, depth = i+1, depth-1; depth == 0 {
				return i
			}
		default:
			i = z.char(i)
		}
	}
	return failed
}
