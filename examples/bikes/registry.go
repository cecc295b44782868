package main

import (
	"errors"
	"net/http"

	"github.com/tranche/tranche/events"
)

// registry handles the command to register a bike. It knows nothing of batches.
func registry(store *events.Store) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /bikes/{id}", func(w http.ResponseWriter, r *http.Request) {
		_, err := store.Append(r.Context(), r.PathValue("id"), 0, events.Event{Type: "BikeRegistered"})
		// A conflict means that the bike is registered already, so a command may be sent twice.
		if err != nil && !errors.Is(err, events.ErrConflict) {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return mux
}
