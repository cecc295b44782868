package jobfile

import (
	"strings"

	"github.com/tranche/tranche/record"
)

// path is a field's name. One with dots reaches a nested field, unless a field has that very name.
type path struct {
	name string
	// inner is nil if name has no dot, and else what follows outer.
	outer string
	inner *path
}

func pathOf(name string) path {
	outer, rest, dotted := strings.Cut(name, ".")
	if !dotted {
		return path{name: name}
	}
	return path{name, outer, new(pathOf(rest))}
}

// within returns the value that the rest of the path lies in, or null if the name stands for itself.
func (p *path) within(r *record.Record) record.Value {
	if p.inner == nil || r.Shape().Index(p.name) >= 0 {
		return record.Value{}
	}
	return r.Get(p.outer)
}

func (p *path) lookup(r *record.Record) (record.Value, bool) {
	if nested := p.within(r).Record(); nested != nil {
		return p.inner.lookup(nested)
	}
	return r.Lookup(p.name)
}

// set copies each nested record on its way, since other fields may share it.
func (p *path) set(r *record.Record, v record.Value) {
	if p.inner != nil {
		if nested := p.within(r).Record(); nested != nil {
			nested = nested.Clone()
			p.inner.set(nested, v)
			r.Set(p.outer, record.Nested(nested))
			return
		}
	}
	r.Set(p.name, v)
}

// remove also reaches into every item of a list.
func (p *path) remove(r *record.Record) {
	if within := p.within(r); within.IsNull() {
		r.Delete(p.name)
	} else {
		r.Set(p.outer, p.inner.without(within))
	}
}

func (p *path) without(v record.Value) record.Value {
	if nested := v.Record(); nested != nil {
		nested = nested.Clone()
		p.remove(nested)
		return record.Nested(nested)
	}
	if v.Kind() != record.KindList {
		return v
	}
	items := make([]record.Value, len(v.List()))
	for i, item := range v.List() {
		items[i] = p.without(item)
	}
	return record.List(items...)
}
