package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tranche/tranche"
)

// presenceTime is how long a reader has to answer before it is taken for paused.
const presenceTime = 2 * time.Second

// claim makes the link the consumer's only reader, or asks for another try. A reader answers on a subject for as long as it
// is connected, so a killed one holds nobody up. Each listens before it asks, so of two that start together at most one goes on.
func claim(ctx context.Context, l *link, stream, consumer string) error {
	subject, id := "_TRANCHE.reader."+stream+"."+consumer, []byte(tranche.RunOf(ctx).ID)
	if _, err := l.conn.Subscribe(subject, func(m *nats.Msg) { _ = m.Respond(id) }); err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, presenceTime)
	defer cancel()
	switch other, err := l.conn.RequestWithContext(brief, subject, nil); {
	case err == nil:
		return tranche.RetryAfter(0, fmt.Errorf("run %.100s is reading the consumer %s, and this one waits for its turn", other.Data, consumer))
	case errors.Is(err, nats.ErrNoResponders), brief.Err() != nil:
		return ctx.Err()
	default:
		return err
	}
}
