package httpcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tranche/tranche/internal/core"
)

// tokens keeps an OAuth2 token until it is about to expire, or is turned down.
type tokens struct {
	config *clientcredentials.Config
	client *http.Client

	mu      sync.Mutex
	current *token
	// doubted is set from a 401 until any other reply. A new token that fails then is no matter of age.
	doubted bool
}

type token struct {
	header string
	renew  time.Time
	// last is set if it was fetched after a 401, and has had no other reply.
	last bool
}

func (t *tokens) get(ctx context.Context) (*token, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil && (t.current.renew.IsZero() || time.Now().Before(t.current.renew)) {
		return t.current, nil
	}
	fetched, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if err != nil {
		return nil, fmt.Errorf("oauth2: %w", t.classify(err))
	}
	t.current = &token{header: fetched.Type() + " " + fetched.AccessToken, last: t.doubted}
	if life := time.Until(fetched.Expiry); !fetched.Expiry.IsZero() {
		t.current.renew = fetched.Expiry.Add(-min(life/4, 30*time.Second))
	}
	return t.current, nil
}

// stale reports whether a request that got this status should be made again with a new token.
func (t *tokens) stale(used *token, status int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if status != http.StatusUnauthorized {
		used.last, t.doubted = false, false
		return false
	}
	if t.current == used && !used.last {
		t.current, t.doubted = nil, true
	}
	return !used.last
}

func (t *tokens) classify(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return classifyNetwork(failed.Err)
	}
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	status := refused.Response.StatusCode
	fault := &core.Fault{Err: fmt.Errorf("no token: HTTP %d: %s", status, cmp.Or(refused.ErrorCode, excerptOf(refused.Body, " "+t.config.ClientSecret)))}
	if retriedByDefault(status) {
		fault.Class, fault.Wait = core.Transient, retryAfter(refused.Response.Header)
	}
	return fault
}
