package main

import (
	"context"
	"errors"

	"github.com/tranche/tranche/events"
)

// registerBike handles the command to register a bike. It knows nothing of batches.
func registerBike(ctx context.Context, store *events.Store, id string) error {
	_, err := store.Append(ctx, id, 0, events.Event{Type: "BikeRegistered"})
	if errors.Is(err, events.ErrConflict) {
		return nil // it is registered already, so a command may be sent twice
	}
	return err
}
