package natsconn

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The answers of [StreamOf] that are no failure.
var (
	ErrNoStream    = errors.New("no JetStream stream covers the subject")
	ErrNoJetStream = errors.New("JetStream is not enabled")
)

// StreamOf returns the name of the stream that keeps a subject's messages, or some of them if it has wildcards.
// It returns [ErrNoStream], [ErrNoJetStream] or a classified error if it cannot.
func StreamOf(ctx context.Context, conn *nats.Conn, subject string) (string, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return "", err
	}
	name, err := js.StreamNameBySubject(ctx, subject)
	switch enabled, _ := conn.ConnectedServerJetStream(); {
	case err == nil:
		return name, nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return "", ErrNoStream
	// A server that has JetStream does not answer either while that is starting.
	case isOff(err), errors.Is(err, nats.ErrNoResponders) && !enabled && conn.IsConnected():
		return "", ErrNoJetStream
	case errors.Is(conn.LastError(), nats.ErrPermissionViolation):
		err = conn.LastError()
	}
	return "", fmt.Errorf("looking for the stream of %s: %w", subject, Classify(err))
}

func isOff(err error) bool {
	return errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}
