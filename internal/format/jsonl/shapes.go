package jsonl

import (
	"strings"
	"sync"

	"github.com/tranche/tranche/record"
)

// keyEnd follows each quoted key in a list of them. No JSON string holds it unescaped.
const keyEnd = "\n"

// A cache is emptied when it is full, so that objects whose keys are data cannot make it grow.
const (
	mostShapes  = 256
	longestKeys = 16 << 10
)

// shapeCache finds a shape by its list of quoted keys.
type shapeCache map[string]*record.Shape

func (c *shapeCache) put(keys []byte, shape *record.Shape) {
	if len(keys) > longestKeys {
		return
	}
	if *c == nil || len(*c) == mostShapes {
		*c = shapeCache{}
	}
	(*c)[string(keys)] = shape
}

// sharedShapes lets all workers give like records one shape, which stages and sinks plan by.
type sharedShapes struct {
	mu    sync.Mutex
	cache shapeCache
}

func (p *parser) shapeOf(keys []byte) (*record.Shape, error) {
	if shape, ok := p.shapes[string(keys)]; ok {
		return shape, nil
	}
	p.shared.mu.Lock()
	defer p.shared.mu.Unlock()
	shape, ok := p.shared.cache[string(keys)]
	if !ok {
		var err error
		if shape, err = newShape(string(keys)); err != nil {
			return nil, err
		}
		p.shared.cache.put(keys, shape)
	}
	p.shapes.put(keys, shape)
	return shape, nil
}

func newShape(keys string) (*record.Shape, error) {
	var names []string
	for key := range strings.Lines(keys) {
		name, err := unquote(strings.TrimSuffix(key, keyEnd))
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return record.NewShape(names...)
}
