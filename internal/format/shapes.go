package format

import (
	"strings"
	"sync"

	"github.com/tranche/tranche/record"
)

// KeyEnd follows each key in a list of them. No quoted JSON string and no XML name holds it.
const KeyEnd = "\n"

// A cache is emptied when it is full, so that records whose keys are data cannot make it grow.
const (
	MostShapes  = 256
	longestKeys = 16 << 10
)

// shapeCache finds a shape by its list of keys.
type shapeCache map[string]*record.Shape

func (c *shapeCache) put(keys []byte, shape *record.Shape) {
	if len(keys) > longestKeys {
		return
	}
	if *c == nil || len(*c) == MostShapes {
		*c = shapeCache{}
	}
	(*c)[string(keys)] = shape
}

// SharedShapes lets all workers give like records one shape, which stages and sinks plan by.
type SharedShapes struct {
	mu    sync.Mutex
	cache shapeCache
}

// Shapes is one goroutine's way to [SharedShapes].
type Shapes struct {
	Shared *SharedShapes
	// Name, if set, returns the field name that a key spells.
	Name func(key string) (string, error)
	own  shapeCache
}

// Of returns the shape with these keys.
func (s *Shapes) Of(keys []byte) (*record.Shape, error) {
	if shape, ok := s.own[string(keys)]; ok {
		return shape, nil
	}
	s.Shared.mu.Lock()
	defer s.Shared.mu.Unlock()
	shape, ok := s.Shared.cache[string(keys)]
	if !ok {
		var err error
		if shape, err = s.build(string(keys)); err != nil {
			return nil, err
		}
		s.Shared.cache.put(keys, shape)
	}
	s.own.put(keys, shape)
	return shape, nil
}

func (s *Shapes) build(keys string) (_ *record.Shape, err error) {
	var names []string
	for key := range strings.Lines(keys) {
		name := strings.TrimSuffix(key, KeyEnd)
		if s.Name != nil {
			if name, err = s.Name(name); err != nil {
				return nil, err
			}
		}
		names = append(names, name)
	}
	return record.NewShape(names...)
}
