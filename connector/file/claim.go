package file

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/tranche/tranche"
)

// claims is what one step's source and sinks do with the file system.
type claims struct {
	mu      sync.Mutex
	glob    string
	writers map[string]string
}

func (*claims) Close() error { return nil }

var claimsOf = tranche.Resource(func(context.Context) (*claims, error) { return &claims{writers: map[string]string{}}, nil })

// claimSource notes the path that the step reads.
func claimSource(ctx context.Context, path string) {
	if c, err := claimsOf(ctx); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.glob, _ = filepath.Abs(path) // without it there is only a warning less
	}
}

// claimTarget refuses a file that another of the step's sinks writes, since the later rename would replace the earlier.
func claimTarget(ctx context.Context, w tranche.Writing, target string) error {
	c, err := claimsOf(ctx)
	if err != nil {
		return nil // outside a step there is no other sink
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if other, taken := c.writers[target]; taken && other != w.Key {
		return fmt.Errorf("two sinks write %s; give each a file of its own, or join their conditions in one", target)
	}
	c.writers[target] = w.Key
	if matches, _ := filepath.Match(c.glob, target); matches && c.glob != target {
		tranche.RunOf(ctx).Log.Warn("the output matches the source's glob, so a later run would read it too", "file", target)
	}
	return nil
}
