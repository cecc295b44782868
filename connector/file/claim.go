package file

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/format/document"
)

// claims is what one step's source and sinks do with the file system.
type claims struct {
	mu      sync.Mutex
	glob    string
	writers map[string]string
	// envelope finds the one for a file that gets no record.
	envelope func() (*document.Place, error)
	// revived is the document of a redrive's latest record.
	revived *document.Document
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

func claimEnvelope(ctx context.Context, find func() (*document.Place, error)) {
	if c, err := claimsOf(ctx); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.envelope = find
	}
}

// claimedEnvelope returns the place that the step's source offers to a sink without records.
func claimedEnvelope(ctx context.Context) (*document.Place, error) {
	c, err := claimsOf(ctx)
	if err != nil {
		return nil, document.ErrNoOrigin
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.envelope == nil {
		return nil, document.ErrNoOrigin
	}
	return c.envelope()
}

// revivedDocument lets the failed records of one file share a document, so that it is looked through once at most.
func revivedDocument(ctx context.Context, path string, open func() (*document.Document, error)) (*document.Document, error) {
	c, err := claimsOf(ctx)
	if err != nil {
		return open()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.revived == nil || c.revived.File != asStored(path) {
		d, err := open()
		if err != nil {
			return nil, err
		}
		c.revived = d
	}
	return c.revived, nil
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
